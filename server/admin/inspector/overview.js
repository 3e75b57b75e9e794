import { $, h, show } from "./dom.js";
import { count, duration, number } from "./format.js";

const HEIGHT = 100;

/** Draws series of one value a second, up to top, each of the CSS class that names it. */
function plot(label, top, series) {
  const line = (values) =>
    values.map((v, x) => `${x ? "L" : "M"}${x},${(HEIGHT - (v / top) * HEIGHT).toFixed(1)}`).join("");
  const width = Object.values(series)[0].length - 1;
  return h(
    "svg",
    { viewBox: `0 -2 ${width} ${HEIGHT + 4}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    Object.entries(series).map(([name, values]) => [
      h(`path.area.${name}`, { d: `${line(values)}V${HEIGHT}H0Z` }),
      h(`path.line.${name}`, { d: line(values) }),
    ]),
  );
}

const tile = (title, figure, note, ...rest) =>
  h("div.card.tile", h("div", h("h3", title), h("strong", figure), h("small", note)), ...rest);

export function drawOverview(state) {
  const rates = state.timeline.map((second) => second.mutations);
  const means = state.timeline.map((second) => second.totalMs / (second.groups || 1));
  const worsts = state.timeline.map((second) => second.worstMs);
  const [peak, worst, latest] = [Math.max(...rates), Math.max(...worsts), means.findLast((ms) => ms > 0)];
  show(
    $("#overview"),
    tile("Connections", number(state.connections), "client sessions"),
    tile("Subscriptions", number(state.subscribers), `${number(state.queries)} shared, ${count(state.views, "view")}`),
    tile(
      "Commits a second",
      number(rates.at(-1)),
      `peak ${number(peak)} in 2 min`,
      plot("Commits a second, over two minutes", peak || 1, { main: rates }),
    ),
    tile(
      "Commit latency",
      latest ? duration(latest) : "–",
      latest ? `worst ${duration(worst)} in 2 min` : "no commit in 2 min",
      plot("Mean and worst commit latency, over two minutes", worst || 1, { worst: worsts, main: means }),
    ),
  );
  show(
    $("#notices"),
    state.problem ? h("p.notice.bad", `The database takes no writes: ${state.problem}`) : null,
    state.builds?.map(({ index, rows, total, error }) =>
      error
        ? h("p.notice.bad", `Index ${index} cannot be built: ${error}`)
        : h("p.notice", `Building index ${index}: ${number(rows)} of about ${count(total, "row")}`),
    ),
  );
}
