// The Review view. The pictures stay put until newer ones are asked for, so that a tap lands where it was aimed.

import { command, poll, read } from "./api.js";
import { choose, toast } from "./dialogs.js";
import { byId, html, redraw } from "./dom.js";
import { clock, named, number, percent, say } from "./language.js";

const RETRY_MS = 1500;

let status;
let filter = null;
let items = [];
let wantsNewer = true;
let fetchItems;

export function begin(isShown) {
  fetchItems = poll(RETRY_MS, askItems, () => isShown() && (wantsNewer || !items.length));
  byId("refresh").onclick = () => show(filter);
}

export function enter(latest) {
  status = latest;
  items = [];
  show(null);
}

export function draw(latest = status) {
  if (latest.product.name !== status.product.name) return enter(latest);
  status = latest;
  const names = [null, ...status.product.grades.map((grade) => grade.name)];
  const chip = (name) =>
    html("button", { "aria-pressed": name === filter, onclick: () => show(name) }, name ? named(name) : say("all"));
  redraw(byId("filters"), [names, filter], () => names.map(chip));
  redraw(byId("crops"), [items.map(({ id, label }) => [id, label]), !items.length && wantsNewer], () =>
    items.length ? items.map(crop) : !wantsNewer && html("p", { class: "empty" }, say("no-rejects")),
  );
}

function show(grade) {
  [filter, wantsNewer] = [grade, true];
  fetchItems();
  draw();
}

async function askItems() {
  const asked = filter;
  const found = await read("review", asked === null ? {} : { grade: asked });
  if (asked !== filter) return;
  [items, wantsNewer] = [found, false];
  draw();
}

const picture = (item) => html("img", { src: `data:image/jpeg;base64,${item.jpeg}`, alt: "" });

const facts = ({ reason, confidence, length_mm }) =>
  `${reason === "grade" ? percent(confidence, 0) : named(reason)} · ${number(length_mm, 1)} mm`;

function crop(item) {
  const title = item.label === null ? named(item.grade) : `✓ ${named(item.label)}`;
  return html(
    "button",
    { class: item.label === null ? "crop" : "crop labelled", onclick: () => relabel(item) },
    picture(item),
    html("span", { class: item.label === null ? "clip" : "clip is-good" }, title),
    html("small", { class: "clip" }, facts(item)),
  );
}

async function relabel(item) {
  const graded = say("graded-as", { name: named(item.grade), facts: facts(item), time: clock(item.time) });
  const { classes, grades } = status.product;
  const inOrder = new Set([...grades.map(({ name }) => name).filter((name) => classes.includes(name)), ...classes]);
  const choices = [...inOrder].map((name) => ({
    text: named(name),
    value: name,
    look: name === item.label ? "primary" : "",
  }));
  const label = await choose(say("what-is-it"), [picture(item), html("p", { class: "hint" }, graded)], choices);
  if (label === undefined || !(await command("relabel", { id: item.id, label }))) return;
  item.label = label;
  toast(say("taught", { name: named(label) }));
  draw();
}
