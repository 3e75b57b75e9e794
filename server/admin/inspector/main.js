import { follow, gate, hasToken, setToken } from "./api.js";
import { $, show } from "./dom.js";
import { drawFunctions } from "./functions.js";
import { drawJobs } from "./jobs.js";
import { followLog } from "./log.js";
import { drawOverview } from "./overview.js";
import { drawSubscriptions } from "./subscriptions.js";
import { drawTables } from "./tables.js";

const tabs = new Map([
  ["subscriptions", drawSubscriptions],
  ["functions", drawFunctions],
  ["tables", drawTables],
  ["jobs", drawJobs],
  ["log", () => {}],
]);
let stops = [];

function setStatus(status) {
  document.body.dataset.status = status;
  show($("#status"), status);
}

/** Takes a token from the link, and keeps it out of the address bar and the history. */
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  setToken(token);
  history.replaceState(null, "", location.pathname);
}

/** Opens the streams that the page needs as it now is. A page that is out of sight costs the server nothing. */
function start() {
  takeToken();
  for (const stop of stops.splice(0)) stop();
  $("#gate").hidden = hasToken();
  if (!hasToken()) $("#app").hidden = true;
  if (!hasToken() || document.hidden) return;

  const tab = tabs.has(location.hash.slice(1)) ? location.hash.slice(1) : "subscriptions";
  for (const section of document.querySelectorAll("[data-tab]")) section.hidden = section.dataset.tab !== tab;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${tab}` ? "page" : null;
  const handlers = {
    event(state) {
      $("#app").hidden = false;
      setStatus("live");
      drawOverview(state);
      tabs.get(tab)(state);
    },
    lost() {
      $("#app").hidden = !hasToken();
      setStatus("reconnecting");
    },
  };
  stops = [follow("state", { search: $("#search").value }, handlers)];
  if (tab === "log") stops.push(followLog());
}

gate.addEventListener("refused", () => {
  show($("#refusal"), "The server does not take that token.");
  start();
});
$("#gate").onsubmit = (event) => {
  event.preventDefault();
  setToken(event.target.elements.token.value);
  event.target.reset();
  start();
};
$("#search").oninput = start;
$("#commits").onchange = start;
addEventListener("hashchange", start);
document.addEventListener("visibilitychange", start);
start();
