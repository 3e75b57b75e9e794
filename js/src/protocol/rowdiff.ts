// Row diffs, which a server sends where it does not send patches.

import { fnv1a } from "../id.js";
import type { Reset, RowDiff } from "./messages.js";
import { decode } from "./value.js";

export interface RowMap {
  readonly reset: Reset;
  readonly rows: Map<string, { row: unknown; order: string; sum: number }>;
}

/** Changes the map in place unless the diff resets it. Throws if the outcome is not the server's. */
export function applyRowDiff(before: RowMap | undefined, diff: RowDiff): RowMap {
  const map: RowMap | undefined = diff.reset ? { reset: diff.reset, rows: new Map() } : before;
  if (!map) throw new Error("a row diff came before its reset");
  for (const change of diff.changes) {
    if (change.t === "remove") {
      map.rows.delete(change.key);
      continue;
    }
    const { key, row, ts, orderKey = "" } = change;
    const sum = fnv1a(`${key}\0${ts}\0${orderKey}`.split("").map((unit) => unit.charCodeAt(0) & 0xff));
    map.rows.set(key, { row: decode(row), order: atob(orderKey), sum });
  }
  let sum = 0;
  for (const entry of map.rows.values()) sum ^= entry.sum;
  if (sum >>> 0 !== Number.parseInt(diff.checksum, 16)) throw new Error("the rows do not match their checksum");
  return map;
}

export function renderRows({ reset, rows }: RowMap): unknown {
  const ordered = [...rows.values()]
    .sort((a, b) => Number(a.order > b.order) - Number(a.order < b.order))
    .map((entry) => entry.row);
  if (reset === true || reset.mode === "byid") return ordered[0] ?? null;
  if (reset.orderDir === "desc") ordered.reverse();
  const { mode, nextCursor, hasMore, scanCapped } = reset;
  return mode === "range" ? ordered : { page: ordered, nextCursor, hasMore, scanCapped };
}
