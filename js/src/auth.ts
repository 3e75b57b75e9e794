import { fromBase64 } from "./protocol/value.js";

export interface Auth {
  /** The subject of the user's tokens. It says whose writes and results these are, even with no network. */
  subject: string;
  /** Returns a token for each connection. With `refresh`, the last one was refused or will soon expire. */
  getToken(options: { refresh: boolean }): string | Promise<string>;
}

const MIN_REFRESH_MS = 10_000;
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

/** Returns how soon to replace a token, or undefined unless it is a JWT that expires. */
export function refreshDelayMs(token: string): number | undefined {
  try {
    const { exp } = JSON.parse(new TextDecoder().decode(fromBase64(token.split(".")[1] ?? "")));
    if (typeof exp !== "number") return undefined;
    return Math.min(MAX_TIMEOUT_MS, Math.max(MIN_REFRESH_MS, (exp * 1000 - Date.now()) * 0.8));
  } catch {
    return undefined;
  }
}
