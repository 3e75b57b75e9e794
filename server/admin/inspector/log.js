import { follow } from "./api.js";
import { $, badge, h, show, table } from "./dom.js";
import { clock, count } from "./format.js";

const KEPT = 200;
const TONES = { ERROR: "hot", WARN: "warm" };

function commit({ table, inserts, updates, deletes, matched, skipped, diffed, rerun, suppressed }) {
  const some = (counts) => Object.entries(counts).filter(([, n]) => n > 0);
  const writes = some({ insert: inserts, update: updates, delete: deletes }).map(([noun, n]) => count(n, noun));
  const effects = some({ matched, skipped, diffed, "re-run": rerun, suppressed }).map(([word, n]) => `${word} ${n}`);
  return [h("b", table), ` ${writes.join(", ")}`, h("span.muted", ` · ${effects.join(", ") || "matched nothing"}`)];
}

const row = (entry) =>
  h(
    "tr",
    h("td.code.muted.tight", clock(entry.time)),
    h("td.tight", entry.commit ? badge("commit") : badge(entry.level.toLowerCase(), TONES[entry.level])),
    h(
      "td.code.message",
      entry.commit ? commit(entry.commit) : h("b", entry.message),
      entry.fields?.map(({ name, value }) => [h("span.muted", ` ${name}=`), value]),
    ),
  );

/** Shows the log until the returned function is called. */
export function followLog() {
  let entries;
  return follow(
    "logs/follow",
    { tail: KEPT, noCommits: !$("#commits").checked },
    {
      opened() {
        entries = [];
      },
      event(more) {
        entries = [...more.reverse(), ...entries].slice(0, KEPT);
        show($("#entries"), table(["Time", "Kind", "Entry"], entries.map(row), "Nothing has happened yet."));
      },
    },
  );
}
