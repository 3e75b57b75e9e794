import { ask } from "./api.js";
import { $, badge, h, onPick, show, table } from "./dom.js";
import { count, duration, number } from "./format.js";
import { hint, readsTable } from "./reads.js";

const form = $("#runner");
const TONES = { query: "cool", mutation: "warm", action: "tip" };
let state;
let chosen;
/** Counts choices and runs, so that a late outcome is not shown for a later one. */
let turn = 0;

onPick($("#function-list"), (name) => {
  turn++;
  chosen = state.functions.find((f) => f.name === name);
  show($("#runner-name"), name);
  show($("#outcome"));
  form.querySelector("fieldset").disabled = false;
  form.elements.args.value = JSON.stringify(chosen.example, null, 2);
  form.elements.explain.hidden = chosen.kind !== "query";
  drawFunctions(state);
});

const explanation = (x) => [
  h("p", `${count(x.rowsScanned, "row")} scanned, ${number(x.rowsReturned)} returned, in ${duration(x.milliseconds)}.`),
  [...x.reads, ...x.viewReads].filter((read) => read.hint).map((read) => hint(read.hint)),
  h("div.scroll", readsTable(x)),
];

async function outcome(explain) {
  const subject = form.elements.subject.value;
  const call = {
    path: chosen.name,
    args: JSON.parse(form.elements.args.value || "{}"),
    as: subject ? { subject } : null,
  };
  if (explain) return explanation(await ask("explain", call));
  return h("pre", JSON.stringify((await ask("run", call)).value, null, 2));
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const mine = ++turn;
  show($("#outcome"), h("p.muted", "Running…"));
  const shown = await outcome(event.submitter?.name === "explain").catch((error) => h("pre.bad", error.message));
  if (mine === turn) show($("#outcome"), shown);
};

export function drawFunctions(newest) {
  state = newest;
  const rows = (state.functions ?? []).map((f) =>
    h(
      f.name === chosen?.name ? "tr.pick.chosen" : "tr.pick",
      { "data-key": f.name },
      h("td.name", h("button.link", { type: "button" }, f.name)),
      h("td.badges", badge(f.kind, TONES[f.kind]), f.internal && badge("internal")),
      h("td.number", number(f.runs)),
      h(f.failures ? "td.number.bad" : "td.number", number(f.failures)),
      h("td.number", f.runs ? duration(f.meanMs) : "–"),
    ),
  );
  const headings = ["Function", "Kind", ...["Runs", "Errors", "Mean"].map((text) => h("th.number", text))];
  show($("#function-list"), table(headings, rows, "The application has no functions."));
}
