import { ask } from "./api.js";
import { $, h, onPick, show, table } from "./dom.js";

const CELL_CHARACTERS = 2000;
let tables = [];
/** The page that is shown. Another page is another object. */
let page = {};

function open(table, cursor = "") {
  page = { table, cursor };
  load();
}

onPick($("#table-names"), open);
$("#newest").onclick = () => open(page.table);
$("#older").onclick = () => open(page.table, page.next);

function cell(name, value) {
  if (value === undefined) return h("td");
  if (name === "_creationTime") return h("td.cell.muted", { title: value }, new Date(value).toISOString());
  const text = (typeof value === "string" ? value : JSON.stringify(value)).slice(0, CELL_CHARACTERS);
  return h(typeof value === "string" && name !== "_id" ? "td.cell" : "td.cell.code", { title: text }, text);
}

async function load() {
  const asked = page;
  show(
    $("#table-names"),
    tables.map(({ name, indexes }) =>
      h(
        "button",
        {
          type: "button",
          "data-key": name,
          "aria-pressed": name === page.table,
          title: `Indexes: ${indexes.join(", ") || "none"}`,
        },
        name,
      ),
    ),
  );
  if (asked.loading) return;
  asked.loading = true;
  const { rows = [], next, message } = await ask("rows", { table: asked.table, cursor: asked.cursor }).catch((e) => e);
  asked.loading = false;
  if (asked !== page) return;
  page.next = next;
  $("#newest").disabled = !page.cursor;
  $("#older").disabled = !next;
  const names = [...new Set(rows.flatMap(Object.keys))];
  const cells = (row) => names.map((name) => cell(name, Object.hasOwn(row, name) ? row[name] : undefined));
  const headings = names.map((name) => h("th.code", name));
  show(
    $("#rows"),
    table(
      headings,
      rows.map((row) => h("tr", cells(row))),
      message ?? "This table has no rows.",
    ),
  );
}

export function drawTables(state) {
  tables = state.tables ?? [];
  if (tables.some(({ name }) => name === page.table)) load();
  else if (tables.length > 0) open(tables[0].name);
  else show($("#rows"), h("p.empty", "The application has no tables."));
}
