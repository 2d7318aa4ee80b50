// The top of the Tune view: choosing a product, and undoing the last change.

import { command, poll, read } from "./api.js";
import { choose, confirmed, toast } from "./dialogs.js";
import { byId, html, prose, redraw } from "./dom.js";
import { say } from "./language.js";

const PRODUCTS_MS = 30000;

let usable = [];
let unusable = [];
export let fetchProducts;

export function begin(isShown) {
  const ask = async () => ([usable, unusable] = await Promise.all([read("products"), read("unusable_products")]));
  fetchProducts = poll(PRODUCTS_MS, ask, isShown);
  byId("undo").onclick = undo;
}

export function draw({ product, can_undo }) {
  const offered = [...new Set([...usable, product.name])];
  redraw(byId("products"), [offered, product.name], () => offered.map((name) => productButton(name, name === product.name)));
  const reason = ({ name, problem }) => html("p", {}, html("b", {}, say("unusable", { name })), " ", prose(problem));
  redraw(byId("unusable"), unusable, () => unusable.map(reason));
  byId("undo").disabled = !can_undo;
}

function productButton(name, isCurrent) {
  const onclick = async () => {
    if (isCurrent || !(await confirmed(say("product-question", { name }), say("product-note"), say("change")))) return;
    if (await command("product", { name })) toast(say("product-changed", { name }));
  };
  return html("button", { "aria-pressed": isCurrent, onclick }, name);
}

async function undo() {
  const found = await read("preview_undo").catch((error) => toast(say("failed-undo"), error.message, "failure"));
  if (!found) return;
  const described = ({ what, before, after }) => html("p", {}, html("b", {}, `${what}: `), `${before} → ${after}`);
  const content = [...found.changes.map(described), html("p", { class: "hint" }, say("undo-note"))];
  if (!(await choose(say("undo-question"), content, [{ text: say("undo-verb"), value: true, look: "primary" }]))) return;
  if (await command("undo", { step: found.step })) toast(say("undone"));
}
