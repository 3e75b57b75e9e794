import { $, badge, h, show, table } from "./dom.js";
import { args, number, relative } from "./format.js";

function standing(job) {
  if (job.gaveUp) return badge("gave up", "hot");
  if (job.error) return badge("retrying", "warm");
  return badge(job.schedule || "once", job.schedule ? "cool" : "plain");
}

export function drawJobs({ jobs, now }) {
  const rows = (jobs ?? []).map((job) =>
    h(
      "tr",
      h("td.name", h("b.code", job.function), h("span.args", args(job.args))),
      h("td", standing(job)),
      h("td", { title: job.due }, job.gaveUp ? "–" : relative(job.due, now)),
      h("td.number", number(job.attempts)),
      h("td.bad", job.error),
    ),
  );
  const headings = ["Job", "Schedule", "Due", h("th.number", "Attempts"), "Last error"];
  show($("#job-list"), table(headings, rows, "No job is scheduled."));
}
