import { badge, h, table } from "./dom.js";
import { number } from "./format.js";

const columns = (read) => (read.columns ? read.columns.join(", ") || "none" : "all");

/** Shows what a subscription or an explanation depends on. Only the latter has counted rows. */
export function readsTable({ reads, viewReads }) {
  const counted = [...reads, ...viewReads].some((read) => "rows" in read);
  const row = (onWrite) => (read) =>
    h(
      "tr",
      h("td.code", `${read.table}.${read.index}`),
      h(
        "td.code",
        read.intervals.map((interval) => h("div", interval)),
        read.intervalCount > read.intervals.length &&
          h("div.muted", `and ${number(read.intervalCount - read.intervals.length)} more`),
        read.filter && h("div", h("span.muted", "filter "), read.filter),
        read.sort && h("div", h("span.muted", "sorted in memory by "), read.sort),
      ),
      h("td.code", columns(read)),
      h("td", onWrite()),
      counted && h("td.number", number(read.rows)),
    );
  return table(
    ["Index", "Intervals", "Relevant columns", "On a write", ...(counted ? [h("th.number", "Scanned")] : [])],
    [...reads.map(row(() => badge("re-run", "warm"))), ...viewReads.map(row(() => badge("view", "cool")))],
    "It reads no table.",
  );
}

export const hint = (text) => h("p.hint", text);
