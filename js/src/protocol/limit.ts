import { EddyError } from "../error.js";
import type { ClientMessage } from "./messages.js";

/** The server's bound on one message. It closes a connection that sends more, so resending would never end. */
export class Limit {
  constructor(public bytes = 16 << 20) {}

  /** Returns the error to give in place of sending the message, if it is too large. */
  refusal(message: ClientMessage): EddyError | undefined {
    const text = JSON.stringify(message);
    // A UTF-16 unit takes at most 3 bytes, which spares most messages the count.
    if (text.length * 3 <= this.bytes || new TextEncoder().encode(text).length <= this.bytes) return undefined;
    return new EddyError("LIMIT_EXCEEDED", `the message is over ${this.bytes} bytes; send less, or raise the limit`);
  }
}
