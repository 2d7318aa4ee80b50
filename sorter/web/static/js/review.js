// The Review view. The pictures stay put until newer ones are asked for, so that a tap lands where it was aimed.

import { command, poll, read } from "./api.js";
import { choose, toast } from "./dialogs.js";
import { byId, html, redraw, setText } from "./dom.js";
import { clock, named, number, percent, say } from "./language.js";

const RETRY_MS = 1500;
const PAGE = 60;
const LABELLED = true; // a filter, beside null for all and the grades' names

let status;
let filter = null;
let items = [];
let skipped = 0; // of the labelled pictures, those newer than this page
let labelledCount = 0;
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
  const names = [null, LABELLED, ...status.product.grades.map((grade) => grade.name)];
  const title = (name) => (name === null ? say("all") : name === LABELLED ? say("labelled") : named(name));
  const chip = (name) => html("button", { "aria-pressed": name === filter, onclick: () => show(name) }, title(name));
  const isLabelled = filter === LABELLED;
  setText(byId("review-hint"), isLabelled ? say("labelled-hint", { count: number(labelledCount) }) : say("review-hint"));
  const turn = (key, skip) => skip >= 0 && skip < labelledCount && html("button", { onclick: () => show(LABELLED, skip) }, say(key));
  redraw(byId("review-pages"), [isLabelled, skipped, labelledCount], () =>
    isLabelled ? [turn("later-page", skipped - PAGE), turn("earlier-page", skipped + PAGE)] : [],
  );
  redraw(byId("filters"), [names, filter], () => names.map(chip));
  redraw(byId("crops"), [items.map(({ id, label }) => [id, label]), !items.length && wantsNewer, isLabelled], () =>
    items.length ? items.map(crop) : !wantsNewer && html("p", { class: "empty" }, say(isLabelled ? "none-labelled" : "no-rejects")),
  );
}

function show(grade, skip = 0) {
  [filter, skipped, wantsNewer] = [grade, skip, true];
  fetchItems();
  draw();
}

async function askItems() {
  const [asked, skip] = [filter, skipped];
  const found = await (asked === LABELLED ? read("labelled", { skip }) : read("review", asked === null ? {} : { grade: asked }));
  if (asked !== filter || skip !== skipped) return;
  [items, labelledCount, wantsNewer] = [found.items ?? found, found.count ?? 0, false];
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
    item.grade && html("small", { class: "clip" }, facts(item)),
  );
}

async function relabel(item) {
  const graded = item.grade && say("graded-as", { name: named(item.grade), facts: facts(item), time: clock(item.time) });
  const { classes, grades } = status.product;
  const inOrder = new Set([...grades.map(({ name }) => name).filter((name) => classes.includes(name)), ...classes]);
  const choices = [...inOrder].map((name) => ({
    text: named(name),
    value: name,
    look: name === item.label ? "primary" : "",
  }));
  if (item.label !== null) choices.push({ text: say("remove-label"), value: null, look: "removal" });
  const label = await choose(say("what-is-it"), [picture(item), html("p", { class: "hint" }, graded)], choices);
  if (label === undefined) return;
  if (!(await (label === null ? command("unlabel", { id: item.id }) : command("relabel", { id: item.id, label })))) return;
  item.label = label;
  if (filter === LABELLED && label === null) [items, labelledCount] = [items.filter((each) => each !== item), labelledCount - 1];
  toast(label === null ? say("label-removed") : say("taught", { name: named(label) }));
  draw();
}
