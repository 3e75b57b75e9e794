import { EddyError } from "../error.js";
import type { Limit } from "./limit.js";
import { type Call, type ClientMessage, errorOf, type ServerMessage } from "./messages.js";
import { type Copy, Mirror } from "./mirror.js";
import { decode, type Json } from "./value.js";
import { type Caller, type WriteEvents, Writes } from "./writes.js";

export interface SessionEvents extends WriteEvents {
  /** The connection is not this session's user's, and must be closed. */
  refused(error: EddyError): void;
  broadcast(topic: string, event: unknown, sender: string | null): void;
  /** A failure that has no caller. */
  error(error: EddyError): void;
}

/**
 * One user's protocol state, across connections. It does no I/O and has no clock: calls and
 * messages go in, and `outgoing` and `takeResults` say what to send and what to show.
 */
export class Session {
  readonly mirror = new Mirror();
  readonly writes: Writes;
  readonly #limit: Limit;
  readonly #events: SessionEvents;
  #state: "closed" | "verifying" | "ready" = "closed";
  #queue: ClientMessage[] = [];
  #topics: string[] = [];
  readonly #actions = new Map<string, { call: Call; caller: Caller; sent: boolean }>();
  #lastActionId = 0;
  #reads: { key: string; caller: Caller }[] = [];

  constructor(
    readonly subject: string | null,
    clientId: string,
    limit: Limit,
    events: SessionEvents,
  ) {
    this.writes = new Writes(clientId, events);
    this.#limit = limit;
    this.#events = events;
  }

  get connected(): boolean {
    return this.#state !== "closed";
  }

  connect(token: string | undefined): void {
    this.#state = "ready";
    this.#queue = [{ type: "Connect", supportsQueryDiff: true, supportsPatch: true }];
    this.mirror.restart();
    if (token !== undefined) this.authenticate(token);
    if (this.#topics.length > 0) this.listen(this.#topics);
  }

  /** Offers a token. Nothing is written until the server has said whose it is. */
  authenticate(token: string): void {
    // With two tokens on their way, the first one's answer would let writes out under the second.
    if (this.#state !== "ready") return;
    this.#state = "verifying";
    this.#queue.push({ type: "SetAuth", token });
    this.mirror.countRequest();
  }

  disconnect(): void {
    this.#state = "closed";
    this.writes.disconnect();
    for (const [requestId, { caller, sent }] of this.#actions) {
      if (!sent) continue;
      this.#actions.delete(requestId);
      caller.reject(new EddyError("CONNECTION_LOST", "the connection closed; the action may or may not have run"));
    }
  }

  /** Ends the session for good, failing every caller that still waits. */
  end(error: EddyError): void {
    this.disconnect();
    this.writes.abandon(error);
    for (const { caller } of [...this.#actions.values(), ...this.#reads.splice(0)]) caller.reject(error);
    this.#actions.clear();
  }

  /** Answers the caller once the subscription with that key has a current result. */
  read(key: string, caller: Caller): void {
    this.#reads.push({ key, caller });
  }

  act(call: Call, caller: Caller): void {
    this.#actions.set(`a${++this.#lastActionId}`, { call, caller, sent: false });
  }

  listen(topics: string[]): void {
    this.#topics = topics;
    if (this.connected) this.#queue.push({ type: "Listen", topics });
  }

  broadcast(topic: string, event: Json): void {
    const message: ClientMessage = { type: "EphemeralPublish", topic, event };
    const refusal = this.#limit.refusal(message);
    if (refusal) throw refusal;
    if (this.connected) this.#queue.push(message);
  }

  outgoing(): ClientMessage[] {
    if (!this.connected) return [];
    const messages = this.#queue.splice(0).concat(this.mirror.outgoing(this.#limit));
    if (this.#state !== "ready") return messages;
    return messages.concat(this.writes.outgoing(this.#limit), this.#outgoingActions());
  }

  #outgoingActions(): ClientMessage[] {
    return [...this.#actions].flatMap(([requestId, action]) => {
      if (action.sent) return [];
      action.sent = true;
      const message: ClientMessage = { type: "Action", requestId, ...action.call };
      const refusal = this.#limit.refusal(message);
      if (!refusal) return message;
      this.#actions.delete(requestId);
      action.caller.reject(refusal);
      return [];
    });
  }

  receive(message: ServerMessage): void {
    switch (message.type) {
      case "Transition":
      case "Push":
        this.mirror.apply(message);
        break;
      case "MutationResponse":
        this.writes.receive(message);
        break;
      case "ActionResponse": {
        const caller = this.#actions.get(message.requestId)?.caller;
        this.#actions.delete(message.requestId);
        if (message.success) caller?.resolve(decode(message.value));
        else caller?.reject(errorOf(message));
        break;
      }
      case "AuthAck":
        if (message.subject === this.subject) this.#state = "ready";
        else
          this.#events.refused(new EddyError("WRONG_USER", `the token is for ${message.subject}, not ${this.subject}`));
        break;
      case "AuthError":
        this.#events.refused(errorOf(message));
        break;
      case "Broadcast":
        this.#events.broadcast(message.topic, decode(message.event), message.sender ?? null);
        break;
      case "BroadcastError":
        this.#events.error(errorOf(message));
        break;
      case "FatalError":
        if (message.code === "MESSAGE_TOO_LARGE") this.#limit.bytes = message.data?.limit ?? this.#limit.bytes;
        throw new EddyError(message.code === "OVERLOADED" ? message.code : "PROTOCOL", message.message);
    }
  }

  /**
   * Returns the answers to show, and retires the writes that they reflect. It returns none until
   * all stand at one timestamp and each write is known to be in them or not.
   */
  takeResults(): Copy[] {
    const { ts } = this.mirror;
    if (this.#state !== "ready" || ts === undefined || this.writes.inDoubt) return [];
    this.writes.retire(ts);
    this.#reads = this.#reads.filter(({ key, caller }) => {
      const copy = this.mirror.get(key);
      if (copy?.error) caller.reject(copy.error);
      else if (copy?.value !== undefined) caller.resolve(copy.value);
      else return true;
      return false;
    });
    return this.mirror.takeChanged();
  }
}
