export const number = (n) => n.toLocaleString("en-US", { maximumFractionDigits: 1 });

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export function duration(ms) {
  if (ms < 1) return `${Math.round(ms * 1000)} µs`;
  if (ms < 1000) return `${number(ms)} ms`;
  return `${number(ms / 1000)} s`;
}

/** Says how far a time is from now, which is the server's clock too. */
export function relative(time, now) {
  const seconds = Math.round((Date.parse(time) - Date.parse(now)) / 1000);
  const [unit, size] =
    Object.entries({ d: 86400, h: 3600, min: 60, s: 1 }).find(([, n]) => Math.abs(seconds) >= n) ?? [];
  if (!unit) return "now";
  const text = `${Math.floor(Math.abs(seconds) / size)} ${unit}`;
  return seconds < 0 ? `${text} ago` : `in ${text}`;
}

export const clock = (time) =>
  new Date(time).toLocaleTimeString("en-GB", {
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
    fractionalSecondDigits: 3,
  });

export const args = (json) => (json === "{}" || json === "null" ? "" : json);
