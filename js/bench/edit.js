// Times one edit to a list of 10,000, from the frame's text to the listener, checksum included,
// and counts the rows that React then renders. Fails if either is over its budget.

import { EddyClient, query } from "eddy-client";
import { EddyProvider, useQuery } from "eddy-client/react";
import { Window } from "happy-dom";
import { createElement, memo } from "react";
import { flushSync } from "react-dom";
import { createRoot } from "react-dom/client";
import { checksum } from "../dist/protocol/checksum.js";

const ROWS = 10_000;
const EDITS = 2_000;
const BUDGET_MS = 1;

const list = query("chat:list");
const text = (i) => String(i).padEnd(60, ".");
let rows = Array.from({ length: ROWS }, (_, i) => ({ _id: `id${i}`, _creationTime: i, room: "a", body: text(i) }));
let steps = 0;

function hash() {
  const bytes = Buffer.alloc(8);
  bytes.writeInt32LE(checksum(rows));
  return bytes.toString("base64url");
}

function editFrame() {
  const [at, body] = [(steps * 7919) % ROWS, text(-steps)];
  rows = rows.with(at, { ...rows[at], body });
  return JSON.stringify({ type: "Push", n: steps++, dt: 1, q: [[1, hash(), [[at, "body"], body]]] });
}

let client;
let updates = 0;
const server = await new Promise((resolve) => {
  const transport = (_url, events) => {
    resolve(events);
    return { send() {}, close() {} };
  };
  client = new EddyClient("http://localhost/api/sync", { transports: [transport] });
  client.watch(list).subscribe(() => updates++);
});
server.open();
server.message(
  JSON.stringify({
    type: "Transition",
    n: steps++,
    startVersion: { querySet: 0, ts: 0 },
    endVersion: { querySet: 1, ts: 1 },
    modifications: [{ type: "QueryUpdated", queryId: 1, value: rows, hash: hash() }],
  }),
);

const times = Array.from({ length: EDITS }, editFrame).map((frame) => {
  const start = performance.now();
  server.message(frame);
  return performance.now() - start;
});
if (updates !== EDITS + 1) throw new Error("the client did not take every edit");
times.sort((a, b) => a - b);
const [p50, p99] = [times[EDITS * 0.5], times[EDITS * 0.99]];
console.log(`one edit to ${ROWS} rows: p50 ${p50.toFixed(3)} ms, p99 ${p99.toFixed(3)} ms`);

globalThis.window = new Window();
let rendered = 0;
const Row = memo(({ row }) => {
  rendered++;
  return row.body;
});
const List = () => useQuery(list).data.map((row) => createElement(Row, { key: row._id, row }));
const root = createRoot(window.document.createElement("div"));
flushSync(() => root.render(createElement(EddyProvider, { client }, createElement(List))));
rendered = 0;
flushSync(() => server.message(editFrame()));
console.log(`rows rendered: ${rendered}`);

client.close();
if (p50 >= BUDGET_MS || rendered !== 1) process.exitCode = 1;
