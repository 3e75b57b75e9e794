import type { Transport } from "./transport.js";

/** The part of a WebSocket that browsers and the `ws` package have in common. */
interface Socket {
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "open" | "close" | "error", listener: () => void): void;
  send(text: string): void;
  close(): void;
}

/** Connects by WebSocket. Where there is no global one, as in Node 20, pass that of the `ws` package. */
export function webSocket(Socket: new (url: string) => Socket = WebSocket): Transport {
  return (url, events) => {
    const socket = new Socket(url.replace(/^http/, "ws"));
    socket.addEventListener("open", events.open);
    socket.addEventListener("close", events.close);
    socket.addEventListener("error", events.close);
    socket.addEventListener("message", ({ data }) => {
      if (typeof data === "string") events.message(data);
    });
    return socket;
  };
}
