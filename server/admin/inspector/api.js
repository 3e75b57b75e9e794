// The token travels in a header, which EventSource cannot send, so streams are read with fetch.

const STORED = "eddy-admin-token";
const RETRY_MS = 1000;

export const hasToken = () => sessionStorage.getItem(STORED) !== null;

export const setToken = (token) => sessionStorage.setItem(STORED, token.replace(/[^ -~]/g, "").trim());

/** The target of a "refused" event when the server does not take the token. */
export const gate = new EventTarget();

async function post(endpoint, body, signal) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(STORED)}` };
  const response = await fetch(endpoint, { method: "POST", headers, body, signal });
  if (response.ok) return response;
  if (response.status === 401) {
    sessionStorage.removeItem(STORED);
    gate.dispatchEvent(new Event("refused"));
  }
  const failure = await response.json().catch(() => ({ error: response.statusText, code: response.status }));
  throw new Error(`${failure.error} (${failure.code})`);
}

export const ask = async (endpoint, request) => (await post(endpoint, JSON.stringify(request))).json();

/** Passes on a stream's events, and opens it again whenever it ends, until the returned function is called. */
export function follow(endpoint, request, { event, opened, lost }) {
  const stopper = new AbortController();
  (async () => {
    while (!stopper.signal.aborted) {
      try {
        const response = await post(endpoint, JSON.stringify(request), stopper.signal);
        opened?.();
        const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
        let rest = "";
        for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
          const lines = (rest + chunk.value).split("\n");
          rest = lines.pop();
          for (const line of lines) if (line.startsWith("data: ")) event(JSON.parse(line.slice("data: ".length)));
        }
      } catch (error) {
        if (!stopper.signal.aborted) console.warn(error);
      }
      if (!stopper.signal.aborted) lost?.();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  })();
  return () => stopper.abort();
}
