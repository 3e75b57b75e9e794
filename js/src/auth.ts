export interface Auth {
  /** The subject of the user's tokens. It says whose writes and results these are, even with no network. */
  subject: string;
  /** Returns a token for each connection. With `refresh`, the last one was refused or will soon expire. */
  getToken(options: { refresh: boolean }): string | Promise<string>;
}

const MIN_REFRESH_MS = 10_000;
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

/** Returns how soon to replace a token that has that long left. */
export const refreshDelayMs = (leftMs: number): number =>
  Math.min(MAX_TIMEOUT_MS, Math.max(MIN_REFRESH_MS, leftMs * 0.8));
