// The Tune view. A slider only makes a draft, which can be applied once its effect has been shown.
// The draft stands at the foot of every view until it is applied or cancelled.

import { command, poll, read } from "./api.js";
import { limitDial, sensitivityDial, shown } from "./dials.js";
import { toast } from "./dialogs.js";
import { byId, html, redraw, setText } from "./dom.js";
import { named, number, percent, say } from "./language.js";
import { track } from "./track.js";
import * as products from "./tune-products.js";

const PREVIEW_MS = 2000;

let status;
let draft = null; // {dial, value}
let preview = null; // {draft, effect} or {draft, problem}
let fetchPreview;

export function begin(isShown) {
  fetchPreview = poll(PREVIEW_MS, askEffect, () => draft && !document.hidden);
  products.begin(isShown);
  byId("discard").onclick = () => setDraft(null);
  byId("apply").onclick = apply;
}

export const enter = () => products.fetchProducts();

export const hasDraft = () => draft !== null;

export function draw(latest = status) {
  // A draft was made against the settings of its time, which someone else may have changed.
  if (draft && JSON.stringify(latest.product) !== JSON.stringify(status.product)) {
    toast(say("draft-dropped"), "", "unknown");
    draft = preview = null;
  }
  status = latest;
  const { name, grades, limits } = status.product;
  const defects = grades.filter((grade) => grade.adjustable).map(sensitivityDial);
  const dials = [...defects, ...limits.map(limitDial)];
  const rows = (some) => some.map((dial) => slider(dial, `slider-${dials.indexOf(dial)}`));
  const none = () => html("p", { class: "empty" }, say("no-defects"));
  redraw(byId("sliders"), dials, () => (defects.length ? rows(defects) : none()));
  redraw(byId("limits"), dials, () => rows(dials.slice(defects.length)));
  byId("limits-title").style.order = 2 * defects.length;
  byId("sliders-card").querySelectorAll(".slider").forEach((row, index) => place(row, dials[index], 2 * index));
  products.draw(status);
  drawPreview();
}

const shownValue = (dial) => (draft?.dial.key === dial.key ? draft.value : dial.value);

function slider(dial, id) {
  const [stops, name] = [dial.stops, named(dial.grade)];
  const propose = (stop) => setDraft(stops[stop] === dial.value ? null : { dial, value: stops[stop] });
  const step = (by) => propose(Math.min(Math.max(stops.indexOf(shownValue(dial)) + by, 0), stops.length - 1));
  return html(
    "div",
    { class: "slider" },
    html("label", { for: id }, html("b", {}, name), dial.hint && html("small", {}, dial.hint)),
    html("button", { "aria-label": say("lower", { name }), onclick: () => step(-1) }, "−"),
    track(html("input", { id, type: "range", max: stops.length - 1, oninput: (event) => propose(event.target.value) }), propose),
    html("button", { "aria-label": say("raise", { name }), onclick: () => step(1) }, "+"),
    html("output"),
  );
}

/** One draft at a time: the other sliders wait until it is applied or dropped. */
function place(row, dial, order) {
  const [value, input] = [shownValue(dial), row.querySelector("input")];
  const isDrafted = draft?.dial.key === dial.key;
  row.classList.toggle("drafted", isDrafted);
  row.style.order = order;
  if (isDrafted) byId("preview-card").style.order = order + 1;
  for (const control of row.querySelectorAll("input, button")) control.disabled = draft !== null && !isDrafted;
  for (const button of row.querySelectorAll("button")) button.toggleAttribute("data-repeats", isDrafted);
  input.value = dial.stops.indexOf(value);
  input.ariaValueText = shown(value);
  setText(row.querySelector("output"), shown(value));
}

function setDraft(next) {
  draft = next;
  if (preview?.draft.dial.key !== draft?.dial.key) preview = null;
  draw();
  document.querySelector(".slider.drafted")?.scrollIntoView({ block: "nearest" }); // the draft's bar may cover it
  fetchPreview();
}

const request = ({ dial, value }) => (value === null ? dial.target : { ...dial.target, value });
const worded = ({ dial, value }) => ({ name: named(dial.grade), was: shown(dial.value), value: shown(value) });

async function askEffect() {
  const asked = draft;
  const answer = await read(asked.dial.preview, request(asked)).then(
    (effect) => ({ effect }),
    (error) => ({ problem: error.message }),
  );
  if (asked.dial.key === draft?.dial.key) preview = { draft: asked, ...answer };
  drawPreview();
}

async function apply() {
  const applied = draft;
  setDraft(null);
  if (await command(applied.dial.command, request(applied))) toast(say(applied.dial.applied, worded(applied)));
}

function drawPreview() {
  const isCurrent = draft !== null && preview?.draft === draft;
  setText(byId("preview-title"), say("preview"));
  byId("preview-card").classList.toggle("idle", !draft);
  byId("preview").classList.toggle("waiting", draft !== null && !isCurrent);
  byId("apply").disabled = !(isCurrent && preview.effect);
  byId("draft").hidden = !draft;
  if (draft) redraw(byId("draft-text"), [draft, isCurrent && preview], () => summary(isCurrent ? preview : {}));
  const note = () => html("p", { class: "empty" }, preview?.problem ?? say("preview-hint"));
  redraw(byId("preview"), preview, () => (preview?.effect ? described(preview.effect, preview.draft.dial) : note()));
}

function summary({ effect, problem }) {
  const share = (count) => percent(count / effect.items);
  const shares = effect?.items && `${say("ejected")} ${share(effect.ejected_before)} → ${share(effect.ejected_after)}`;
  const outcome = problem ?? (shares || say(effect ? "no-items" : "proposal-waiting"));
  return [html("b", {}, say("draft", worded(draft))), html("span", { class: "clip" }, outcome)];
}

function usualColour(rgb) {
  const swatch = html("i", { class: "swatch" });
  swatch.style.background = `rgb(${rgb.join(" ")})`;
  return html("span", {}, say("usual-colour"), swatch);
}

function described({ items, changed, before, after, ejected_before, ejected_after, forecast, medians, usual_rgb }, { measurement }) {
  const row = (tag, ...cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  const counted = (title, ...counts) => row("td", title, ...counts.map((n) => `${number(n)} · ${percent(n / items)}`));
  const expected = (key) => row("td", say(key), percent(status.product.forecast[key]), percent(forecast[key]));
  const moved = Object.keys(before).filter((name) => before[name] !== after[name]);
  // The forecast is of the model alone, so a limit does not move it.
  const known = Object.keys(forecast).filter((key) => forecast[key] !== null && !measurement);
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
    measurement in medians && html("span", {}, say("median", { value: number(medians[measurement], 1) })),
    measurement && measurement !== "lightness" && usual_rgb && usualColour(usual_rgb),
    known.length > 0 && html("small", {}, say("forecast-note")),
  ];
}
