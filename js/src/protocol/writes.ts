import { EddyError } from "../error.js";
import type { Limit } from "./limit.js";
import { type Call, type ClientMessage, errorOf, type Response } from "./messages.js";
import { decode } from "./value.js";

/** One call of a mutation. The server applies a (clientId, seq) once, however often it is sent. */
export interface Write extends Call {
  readonly clientId: string;
  readonly seq: number;
  /** In Unix milliseconds. */
  readonly madeAt: number;
}

/** The server knows a write's stamp for 60 days. An older one that it may have applied could apply twice. */
const RESEND_MS = 60 * 24 * 3600_000;

const expired = () => new EddyError("EXPIRED", "the mutation had no answer for 60 days, and may or may not have run");

export interface Caller {
  resolve(value: unknown): void;
  reject(error: EddyError): void;
}

interface Pending {
  readonly write: Write;
  readonly caller: Caller;
  readonly layered: boolean;
  /** Set while the write is on its way on this connection. */
  requestId?: string;
  /** Another connection may have applied it, so any result may already show it. */
  inDoubt: boolean;
  commit?: { ts: number; value: unknown };
}

export interface WriteEvents {
  /** The server has given its last word on the write, which need not be kept any longer. */
  answered(write: Write): void;
  /** The server cannot take writes now. None is sent until `resume`. */
  paused(attempt: number): void;
}

/** One user's writes, in order, from their call until the results show them. It does no I/O. */
export class Writes {
  readonly #clientId: string;
  readonly #events: WriteEvents;
  #pending: Pending[] = [];
  #nextSeq = 0;
  #lastRequestId = 0;
  #paused = false;
  #refusals = 0;
  #adopted = false;

  constructor(clientId: string, events: WriteEvents) {
    this.#clientId = clientId;
    this.#events = events;
  }

  get unanswered(): number {
    return this.#pending.filter((pending) => !pending.commit).length;
  }

  /** The writes whose optimistic updates lie over the results. */
  get layers(): Write[] {
    return this.#pending.filter((pending) => pending.layered).map((pending) => pending.write);
  }

  /** Whether results must wait, lest they show a write both in itself and as its layer. */
  get inDoubt(): boolean {
    return !this.#paused && this.#pending.some((pending) => pending.inDoubt && pending.layered && !pending.commit);
  }

  add(call: Call, caller: Caller): Write {
    const write = { ...call, clientId: this.#clientId, seq: this.#nextSeq++, madeAt: Date.now() };
    this.#pending.push({ write, caller, layered: true, inDoubt: false });
    return write;
  }

  /**
   * Takes on, between connections, the stored writes of other tabs and earlier page loads. Those
   * found at the start precede ours and are shown. Later ones may be in our results already.
   */
  adopt(stored: Write[], onFailure: (error: EddyError) => void): void {
    const first = !this.#adopted;
    this.#adopted = true;
    const caller: Caller = {
      resolve() {},
      reject(error) {
        // A stale write is one whose own tab has had its answer.
        if (error.code !== "STALE_CLIENT") onFailure(error);
      },
    };
    const nameOf = (write: Write) => `${write.clientId}:${write.seq}`;
    const known = new Set(this.#pending.map((pending) => nameOf(pending.write)));
    const found = stored
      .filter((write) => write.clientId !== this.#clientId && !known.has(nameOf(write)))
      .map((write) => ({ write, caller, layered: first, inDoubt: true }));
    this.#pending = first ? [...found, ...this.#pending] : [...this.#pending, ...found];
  }

  outgoing(limit: Limit): ClientMessage[] {
    const messages: ClientMessage[] = [];
    if (this.#paused) return messages;
    let oldest: number | undefined;
    for (const pending of this.#pending) {
      if (pending.commit) continue;
      // Only a write's own client lets its receipt go: that client may still need the result.
      const own = pending.write.clientId === this.#clientId;
      if (own) oldest ??= pending.write.seq;
      if (pending.requestId) continue;
      pending.requestId = `m${++this.#lastRequestId}`;
      const ackedThrough = own && oldest ? oldest - 1 : undefined;
      const { madeAt, ...write } = pending.write;
      const message: ClientMessage = { type: "Mutation", requestId: pending.requestId, ...write, ackedThrough };
      const refusal = pending.inDoubt && Date.now() - madeAt > RESEND_MS ? expired() : limit.refusal(message);
      if (refusal) this.#fail(pending, refusal);
      else messages.push(message);
    }
    return messages;
  }

  receive(response: Response): void {
    const pending = this.#pending.find(({ requestId }) => requestId === response.requestId);
    if (!pending) return;
    if (!response.success && response.code === undefined) {
      this.#paused = true;
      for (const later of this.#pending.slice(this.#pending.indexOf(pending))) later.requestId = undefined;
      this.#events.paused(this.#refusals++);
      return;
    }
    this.#refusals = 0;
    if (response.success) {
      this.#events.answered(pending.write);
      pending.commit = { ts: response.ts ?? 0, value: decode(response.value) };
    } else {
      this.#fail(pending, errorOf(response));
    }
  }

  #fail(pending: Pending, error: EddyError): void {
    this.#events.answered(pending.write);
    this.#pending = this.#pending.filter((other) => other !== pending);
    pending.caller.reject(error);
  }

  resume(): void {
    this.#paused = false;
  }

  /** Ends the writes that results standing at ts show. */
  retire(ts: number): void {
    this.#pending = this.#pending.filter(({ commit, caller }) => {
      if (!commit || commit.ts > ts) return true;
      caller.resolve(commit.value);
      return false;
    });
  }

  disconnect(): void {
    this.#paused = false;
    for (const pending of this.#pending) {
      pending.inDoubt ||= pending.requestId !== undefined;
      pending.requestId = undefined;
      // Its layer stays, but its caller need not wait for the network to return.
      if (pending.commit) pending.caller.resolve(pending.commit.value);
    }
  }

  /** Fails the callers that still wait. Adopted writes have none, and stay in the outbox. */
  abandon(error: EddyError): void {
    this.disconnect();
    for (const { write, caller } of this.#pending.splice(0)) {
      if (write.clientId === this.#clientId) caller.reject(error);
    }
  }
}
