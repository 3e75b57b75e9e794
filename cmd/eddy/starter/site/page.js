import { EddyClient, mutation, query } from "./eddy.js";

const client = new EddyClient("/api/sync");
const form = document.querySelector("form");

function showError(error) {
  document.querySelector("#error").textContent = error?.message ?? "";
}

function run(name, args) {
  client.mutation(mutation(name), args).then(() => showError(), showError);
}

function item(task) {
  const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: task.done });
  box.onchange = () => run("tasks:toggle", { id: task._id });
  const label = document.createElement("label");
  label.append(box, " ", task.text);
  return label;
}

const tasks = client.watch(query("tasks:list"));
tasks.subscribe(() => {
  const { data = [], error } = tasks.getSnapshot();
  document.querySelector("#tasks").replaceChildren(...data.map(item));
  showError(error);
});

form.onsubmit = (event) => {
  event.preventDefault();
  run("tasks:add", { text: form.elements.text.value });
  form.reset();
};
