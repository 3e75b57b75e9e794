import { type Auth, refreshDelayMs } from "./auth.js";
import type { EddyError } from "./error.js";
import { formatId } from "./id.js";
import type { Limit } from "./protocol/limit.js";
import { Session, type SessionEvents } from "./protocol/session.js";
import type { OfflineStorage } from "./storage.js";
import type { Report } from "./store.js";
import { backoffMs, Link } from "./transport/link.js";
import type { Transport } from "./transport/transport.js";

export interface DriverOptions {
  url: string;
  transports: Transport[];
  storage?: OfflineStorage;
  limit: Limit;
  /** The session may have something new to show. */
  changed(): void;
  broadcast: SessionEvents["broadcast"];
  error: Report;
}

/** Gives one user's session its I/O: the link, the timers, the tokens and the outbox. */
export class Driver {
  readonly session: Session;
  readonly #options: DriverOptions;
  #link?: Link<string | undefined>;
  #everDown = false;
  #ended = false;
  #flushQueued = false;
  #tokenRefused = false;
  #refreshTimer?: ReturnType<typeof setTimeout>;
  #resumeTimer?: ReturnType<typeof setTimeout>;

  constructor(
    public auth: Auth | null,
    options: DriverOptions,
  ) {
    this.#options = options;
    const clientId = formatId(0, crypto.getRandomValues(new Uint8Array(16)));
    this.session = new Session(auth?.subject ?? null, clientId, options.limit, {
      broadcast: options.broadcast,
      error: options.error,
      answered: (write) => options.storage?.removeWrite(write).catch(options.error),
      paused: (attempt) => {
        clearTimeout(this.#resumeTimer);
        this.#resumeTimer = setTimeout(() => {
          this.session.writes.resume();
          this.#flush();
        }, backoffMs(attempt));
      },
      // Reconnecting, where a new SetAuth would do, keeps an anonymous caller's results off the screen.
      refused: (error) => {
        const routine = error.code === "TOKEN_EXPIRED" && !this.#tokenRefused;
        this.#tokenRefused = true;
        this.#link?.drop();
        if (!routine) options.error(error);
      },
    });
  }

  get status(): "connecting" | "online" | "offline" | "closed" {
    if (this.#ended) return "closed";
    if (this.session.connected) return "online";
    return this.#everDown ? "offline" : "connecting";
  }

  /** Connects if need be, and sends what the session has, together with the rest of this tick's calls. */
  wake(): void {
    if (this.#ended || this.#flushQueued) return;
    this.#link ??= this.#connect();
    this.#flushQueued = true;
    queueMicrotask(() => {
      this.#flushQueued = false;
      this.#flush();
    });
  }

  end(error: EddyError): void {
    this.#ended = true;
    this.#link?.close();
    this.#stopTimers();
    this.session.end(error);
  }

  #connect(): Link<string | undefined> {
    return new Link(this.#options.url, this.#options.transports, {
      prepare: async () => {
        await this.#loadOutbox().catch(this.#options.error);
        return this.auth?.getToken({ refresh: this.#tokenRefused });
      },
      open: (token) => {
        this.session.connect(token);
        this.#flush();
      },
      message: (text) => {
        const message = JSON.parse(text);
        if (message.type === "AuthAck") {
          this.#tokenRefused = false;
          if (message.expiresIn) this.#refreshLater(message.expiresIn);
        }
        this.session.receive(message);
        this.#flush();
      },
      down: () => {
        this.#everDown = true;
        this.#stopTimers();
        this.session.disconnect();
        this.#flush();
      },
      error: this.#options.error,
    });
  }

  async #loadOutbox(): Promise<void> {
    const stored = await this.#options.storage?.loadWrites(this.session.subject);
    // A read that outlasted its attempt must not put writes ahead of those already sent.
    if (!stored || this.session.connected) return;
    this.session.writes.adopt(stored, this.#options.error);
    this.#flush();
  }

  #refreshLater(leftMs: number): void {
    const timer = setTimeout(async () => {
      try {
        const next = await this.auth?.getToken({ refresh: true });
        if (next === undefined || timer !== this.#refreshTimer) return;
        this.session.authenticate(next);
        this.#flush();
      } catch (error) {
        // The server will say when the old token expires, and the link then retries.
        this.#options.error(error);
      }
    }, refreshDelayMs(leftMs));
    this.#refreshTimer = timer;
  }

  #stopTimers(): void {
    clearTimeout(this.#refreshTimer);
    clearTimeout(this.#resumeTimer);
    this.#refreshTimer = undefined;
  }

  #flush(): void {
    if (this.#ended) return;
    for (const message of this.session.outgoing()) this.#link?.send(JSON.stringify(message));
    this.#options.changed();
  }
}
