/** A failure with a code to branch on: the application's, the server's or this client's. */
export class EddyError extends Error {
  override readonly name = "EddyError";

  constructor(
    readonly code: string,
    message: string,
    readonly data?: unknown,
  ) {
    super(message);
  }
}
