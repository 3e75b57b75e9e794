import { type ArgsOf, type Auth, EddyClient, EddyError, type Mutation } from "eddy-client";
import { indexedDbStorage } from "eddy-client/offline";
import type { Session } from "./api.gen";

function cell<T>(value: T) {
  const listeners = new Set<() => void>();
  return {
    get: () => value,
    set(next: T) {
      value = next;
      for (const listener of listeners) listener();
    },
    subscribe(listener: () => void) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

const storedSession = (): Session | null => JSON.parse(localStorage.getItem("session") ?? "null");
const authOf = (session: Session | null): Auth | null =>
  session && { subject: session.user._id, getToken: () => session.token };

export const session = cell(storedSession());
/** The last failure, until it is dismissed. */
export const notice = cell<string | null>(null);

export const client = new EddyClient("/api/sync", {
  auth: authOf(session.get()),
  storage: indexedDbStorage("board", { keepResults: 100 }),
  onError: report,
});

/** Signs every tab in or out. Unsent writes stay in the outbox until their user is back. */
export function setSession(next: Session | null) {
  localStorage.setItem("session", JSON.stringify(next));
  followSession();
}

function followSession() {
  const next = storedSession();
  client.setAuth(authOf(next));
  session.set(next);
  notice.set(null);
}
addEventListener("storage", followSession);

export function report(error: unknown) {
  const code = error instanceof EddyError ? error.code : "";
  if (code.startsWith("TOKEN_")) {
    setSession(null);
    notice.set("Please sign in again.");
  } else if (code !== "USER_CHANGED") {
    notice.set(error instanceof Error ? error.message : String(error));
  }
}

/** Runs a mutation that nothing waits for. If it fails, its optimistic update is undone and the user is told. */
export function write<M extends Mutation>(mutation: M, args: ArgsOf<M>) {
  client.mutation<Mutation>(mutation, args).catch(report);
}
