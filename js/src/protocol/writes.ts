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
  /** Another connection may have applied it, so any result may already show it. */
  inDoubt: boolean;
}

interface Committed extends Pending {
  readonly ts: number;
  readonly value: unknown;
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
  // A write moves from waiting to sent, under its request id, to committed. After a drop or a
  // refusal it goes back to the front of waiting.
  #waiting: Pending[] = [];
  readonly #sent = new Map<string, Pending>();
  #committed: Committed[] = [];
  /** The writes that have a layer, and those of them that are in doubt. */
  #layered = new Set<Write>();
  readonly #doubted = new Set<Write>();
  #layers?: readonly Write[];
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
    return this.#waiting.length + this.#sent.size;
  }

  /** The writes whose optimistic updates lie over the results. It is the same array until they change. */
  get layers(): readonly Write[] {
    this.#layers ??= [...this.#layered];
    return this.#layers;
  }

  /** Whether results must wait, lest they show a write both in itself and as its layer. */
  get inDoubt(): boolean {
    return !this.#paused && this.#doubted.size > 0;
  }

  add(call: Call, caller: Caller): Write {
    const write = { ...call, clientId: this.#clientId, seq: this.#nextSeq++, madeAt: Date.now() };
    this.#waiting.push({ write, caller, inDoubt: false });
    this.#layered.add(write);
    this.#layers = undefined;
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
    const known = new Set([...this.#committed, ...this.#waiting].map((pending) => nameOf(pending.write)));
    const writes = stored.filter((write) => write.clientId !== this.#clientId && !known.has(nameOf(write)));
    const found = writes.map((write) => ({ write, caller, inDoubt: true }));
    this.#waiting = first ? [...found, ...this.#waiting] : [...this.#waiting, ...found];
    if (!first) return;
    this.#layered = new Set([...writes, ...this.#layered]);
    this.#layers = undefined;
    for (const write of writes) this.#doubted.add(write);
  }

  outgoing(limit: Limit): ClientMessage[] {
    const messages: ClientMessage[] = [];
    if (this.#paused || this.#waiting.length === 0) return messages;
    let oldest = this.#oldestSent();
    for (const pending of this.#waiting.splice(0)) {
      // Only a write's own client lets its receipt go: that client may still need the result.
      const own = pending.write.clientId === this.#clientId;
      if (own) oldest ??= pending.write.seq;
      const requestId = `m${++this.#lastRequestId}`;
      const ackedThrough = own && oldest ? oldest - 1 : undefined;
      const { madeAt, ...write } = pending.write;
      const message: ClientMessage = { type: "Mutation", requestId, ...write, ackedThrough };
      const refusal = pending.inDoubt && Date.now() - madeAt > RESEND_MS ? expired() : limit.refusal(message);
      if (refusal) {
        this.#fail(pending, refusal);
        continue;
      }
      this.#sent.set(requestId, pending);
      messages.push(message);
    }
    return messages;
  }

  #oldestSent(): number | undefined {
    for (const { write } of this.#sent.values()) if (write.clientId === this.#clientId) return write.seq;
    return undefined;
  }

  receive(response: Response): void {
    const pending = this.#sent.get(response.requestId);
    if (!pending) return;
    if (!response.success && response.code === undefined) {
      this.#paused = true;
      this.#sendAgain([...this.#sent.keys()].indexOf(response.requestId));
      this.#events.paused(this.#refusals++);
      return;
    }
    this.#refusals = 0;
    this.#sent.delete(response.requestId);
    if (response.success) {
      this.#answered(pending.write);
      this.#committed.push({ ...pending, ts: response.ts ?? 0, value: decode(response.value) });
    } else {
      this.#fail(pending, errorOf(response));
    }
  }

  #sendAgain(from: number): void {
    const again = [...this.#sent].slice(from);
    for (const [requestId] of again) this.#sent.delete(requestId);
    this.#waiting = [...again.map(([, pending]) => pending), ...this.#waiting];
  }

  #answered(write: Write): void {
    this.#doubted.delete(write);
    this.#events.answered(write);
  }

  #fail({ write, caller }: Pending, error: EddyError): void {
    this.#answered(write);
    this.#lift(write);
    caller.reject(error);
  }

  #lift(write: Write): void {
    if (this.#layered.delete(write)) this.#layers = undefined;
  }

  resume(): void {
    this.#paused = false;
  }

  /** Ends the writes that results standing at ts show. */
  retire(ts: number): void {
    this.#committed = this.#committed.filter((committed) => {
      if (committed.ts > ts) return true;
      this.#lift(committed.write);
      committed.caller.resolve(committed.value);
      return false;
    });
  }

  disconnect(): void {
    this.#paused = false;
    for (const pending of this.#sent.values()) {
      pending.inDoubt = true;
      if (this.#layered.has(pending.write)) this.#doubted.add(pending.write);
    }
    this.#sendAgain(0);
    // Their layers stay, but their callers need not wait for the network to return.
    for (const { caller, value } of this.#committed) caller.resolve(value);
  }

  /** Fails the callers that still wait. Adopted writes have none, and stay in the outbox. */
  abandon(error: EddyError): void {
    this.disconnect();
    for (const { write, caller } of [...this.#committed.splice(0), ...this.#waiting.splice(0)]) {
      this.#lift(write);
      if (write.clientId === this.#clientId) caller.reject(error);
    }
  }
}
