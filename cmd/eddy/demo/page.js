import { EddyClient, mutation, query, serverSentEvents, webSocket } from "./eddy.js";

// An application gets this object, with types, from its codegen command.
const api = {
  top: query("notes:top"),
  votes: query("notes:votes"),
  add: mutation("notes:add"),
  vote: mutation("notes:vote"),
  remove: mutation("notes:remove"),
};

const $ = (selector) => document.querySelector(selector);

let frames = [];
/** Wraps a transport so that the page shows what it receives. */
const shown = (transport) => (url, events) =>
  transport(url, {
    ...events,
    message(text) {
      frames = [`${String(new Blob([text]).size).padStart(5)} B  ${text}`, ...frames].slice(0, 6);
      $("#frames").textContent = frames.join("\n");
      events.message(text);
    },
  });

const client = new EddyClient("/api/sync", { transports: [webSocket(), serverSentEvents()].map(shown) });

client.optimistic(api.vote, (local, { id }) => {
  local.update(api.top, (notes) => notes.map((note) => (note._id === id ? { ...note, votes: note.votes + 1 } : note)));
  local.update(api.votes, (votes) => votes + 1);
});

function run(change, args) {
  $("#error").textContent = "";
  client.mutation(change, args).catch((error) => {
    $("#error").textContent = error.message;
  });
}

function render(store, draw) {
  store.subscribe(() => draw(store.getSnapshot()));
}

function newItem(id) {
  const item = $("#note").content.firstElementChild.cloneNode(true);
  item.id = id;
  item.querySelector(".vote").onclick = () => run(api.vote, { id });
  item.querySelector(".remove").onclick = () => run(api.remove, { id });
  return item;
}

render(client.watch(api.top), ({ data: notes = [] }) => {
  const list = $("#notes");
  notes.forEach((note, at) => {
    const item = document.getElementById(note._id) ?? newItem(note._id);
    item.querySelector(".vote").textContent = `▲ ${note.votes}`;
    item.querySelector(".text").textContent = note.text;
    // An item that stays in its place keeps the focus.
    if (list.children[at] !== item) list.insertBefore(item, list.children[at] ?? null);
  });
  while (list.children.length > notes.length) list.lastChild.remove();
});

render(client.watch(api.votes), ({ data: votes = 0 }) => {
  $("#votes").textContent = votes === 1 ? "1 vote" : `${votes} votes`;
});

render(client.connection, ({ status }) => {
  $("#status").textContent = $("#status").className = status;
});

$("form").onsubmit = (event) => {
  event.preventDefault();
  run(api.add, { text: $("input").value });
  $("form").reset();
};
