// The Tune view. A slider only makes a draft, which can be applied once its effect has been shown.

import { command, poll, read } from "./api.js";
import { confirmed, toast } from "./dialogs.js";
import { byId, html, redraw, setText } from "./dom.js";
import { named, number, percent, say } from "./language.js";

const STOPS = [0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.85, 1, 1.2, 1.5, 2, 3, 5, 10, 20, 30, 50, 100];
const PREVIEW_MS = 2000;
const PRODUCTS_MS = 30000;

let status;
let products = [];
let draft = null; // {grade, value}
let preview = null; // {draft, effect} or {draft, problem}
let fetchPreview, fetchProducts;

export function begin(isShown) {
  fetchPreview = poll(PREVIEW_MS, askEffect, () => isShown() && draft);
  fetchProducts = poll(PRODUCTS_MS, async () => (products = await read("products")), isShown);
  byId("discard").onclick = () => setDraft(null);
  byId("apply").onclick = apply;
  byId("undo").onclick = async () => (await command("undo")) && toast(say("undone"));
}

export function enter() {
  draft = preview = null;
  fetchProducts();
}

export function draw(latest = status) {
  // A draft was made against the settings of its time, which someone else may have changed.
  if (JSON.stringify(latest.product) !== JSON.stringify(status?.product)) draft = preview = null;
  status = latest;
  const { name, grades } = status.product;
  const defects = grades.filter((grade) => grade.adjustable);
  const offered = [...new Set([...products, name])];
  redraw(byId("products"), [offered, name], () => offered.map((each) => productButton(each, each === name)));
  redraw(byId("sliders"), defects, () =>
    defects.length ? defects.map(slider) : html("p", { class: "empty" }, say("no-defects")),
  );
  byId("sliders").querySelectorAll(".slider").forEach((row, index) => place(row, defects[index], 2 * index));
  byId("undo").disabled = !status.can_undo;
  drawPreview();
}

function productButton(name, isCurrent) {
  const onclick = async () => {
    if (isCurrent || !(await confirmed(say("product-question", { name }), say("product-note"), say("change")))) return;
    if (await command("product", { name })) toast(say("product-changed", { name }));
  };
  return html("button", { "aria-pressed": isCurrent, onclick }, name);
}

const shownValue = (grade) => (draft?.grade === grade.name ? draft.value : grade.sensitivity);

function slider(grade, index) {
  const propose = (value) => setDraft(value === grade.sensitivity ? null : { grade: grade.name, value });
  const lower = () => propose(STOPS.findLast((stop) => stop < shownValue(grade)) ?? STOPS[0]);
  const raise = () => propose(STOPS.find((stop) => stop > shownValue(grade)) ?? STOPS.at(-1));
  const [id, name] = [`slider-${index}`, named(grade.name)];
  return html(
    "div",
    { class: "slider" },
    html("label", { for: id }, html("b", {}, name)),
    html("button", { "aria-label": say("lower", { name }), onclick: lower }, "−"),
    html("input", { id, type: "range", max: STOPS.length - 1, oninput: (event) => propose(STOPS[event.target.value]) }),
    html("button", { "aria-label": say("raise", { name }), onclick: raise }, "+"),
    html("output"),
  );
}

/** One draft at a time: the other sliders wait until it is applied or dropped. */
function place(row, grade, order) {
  const [value, input] = [shownValue(grade), row.querySelector("input")];
  const isDrafted = draft?.grade === grade.name;
  row.classList.toggle("drafted", isDrafted);
  row.style.order = order;
  if (isDrafted) byId("preview-card").style.order = order + 1;
  for (const control of row.querySelectorAll("input, button")) control.disabled = draft !== null && !isDrafted;
  input.value = STOPS.findIndex((stop) => stop >= value);
  input.ariaValueText = String(value);
  setText(row.querySelector("output"), String(value));
}

function setDraft(next) {
  draft = next;
  if (preview?.draft.grade !== draft?.grade) preview = null;
  draw();
  fetchPreview();
}

async function askEffect() {
  const asked = draft;
  const answer = await read("preview", asked).then(
    (effect) => ({ effect }),
    (error) => ({ problem: error.message }),
  );
  if (asked.grade === draft?.grade) preview = { draft: asked, ...answer };
  drawPreview();
}

async function apply() {
  const { grade, value } = draft;
  setDraft(null);
  if (await command("sensitivity", { grade, value })) toast(say("applied", { name: named(grade), value }));
}

function drawPreview() {
  const isCurrent = draft !== null && preview?.draft === draft;
  const was = status.product.grades.find((grade) => grade.name === draft?.grade)?.sensitivity;
  setText(byId("preview-title"), draft ? say("draft", { name: named(draft.grade), was, ...draft }) : say("preview"));
  byId("preview-card").classList.toggle("idle", !draft);
  byId("preview").classList.toggle("waiting", draft !== null && !isCurrent);
  byId("apply").disabled = !(isCurrent && preview.effect);
  byId("discard").disabled = !draft;
  const note = () => html("p", { class: "empty" }, preview?.problem ?? say("preview-hint"));
  redraw(byId("preview"), preview, () => (preview?.effect ? described(preview.effect) : note()));
}

function described({ items, changed, before, after, ejected_before, ejected_after, forecast }) {
  const row = (tag, ...cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  const counted = (title, ...counts) => row("td", title, ...counts.map((n) => `${number(n)} · ${percent(n / items)}`));
  const expected = (key) => row("td", say(key), percent(status.product.forecast[key]), percent(forecast[key]));
  const moved = Object.keys(before).filter((name) => before[name] !== after[name]);
  const known = Object.keys(forecast).filter((key) => forecast[key] !== null);
  return [
    html("b", {}, items ? say("would-change", { changed: number(changed), items: number(items) }) : say("no-items")),
    html(
      "table",
      {},
      row("th", "", say("now"), say("after")),
      items > 0 && counted(say("ejected"), ejected_before, ejected_after),
      moved.map((name) => counted(named(name), before[name], after[name])),
      known.map(expected),
    ),
    known.length > 0 && html("small", {}, say("forecast-note")),
  ];
}
