// The form for a sample that was scooped from a bin and sorted by hand.

import { command } from "./api.js";
import { confirmed, toast } from "./dialogs.js";
import { html } from "./dom.js";
import { named, number, say } from "./language.js";

export function binForm(lot, { sampled_items, classes }, leave) {
  const field = (text, input) => html("label", {}, html("span", { class: "clip" }, text), input);
  const select = (options) => html("select", {}, options.map(([value, text]) => html("option", { value }, text)));
  const bin = select(Object.keys(sampled_items).map((name) => [name, named(name)]));
  const unit = select(["counts", "grams"].map((name) => [name, say(`in-${name}`)]));
  const amounts = classes.map((name, index) => [name, html("input", { type: "number", min: 0, required: index ? undefined : "" })]);
  const items = html("input", { type: "number", min: 1 });
  const itemsField = field(say("items-if-counted"), items);
  const remove = html("button", { type: "button", onclick: removeEarlier });
  const keep = html("button", { class: "primary grow" }, say("keep-bin-sample"));

  function fit() {
    itemsField.hidden = unit.value !== "grams";
    for (const [, input] of amounts) input.step = unit.value === "grams" ? "any" : "1";
    remove.hidden = !sampled_items[bin.value];
    remove.textContent = say("remove-bin-samples", { count: number(sampled_items[bin.value]) });
  }

  async function removeEarlier() {
    if (!(await confirmed(remove.textContent, named(bin.value), say("remove")))) return;
    if (await command("check-unbin", { lot, bin: bin.value })) leave();
  }

  async function submit(event) {
    event.preventDefault();
    if (keep.disabled) return;
    keep.disabled = true;
    const typed = amounts.filter(([, input]) => input.value).map(([name, input]) => [name, input.valueAsNumber]);
    const counted = itemsField.hidden || !items.value ? null : items.valueAsNumber;
    const kept = await command("check-bin", { lot, bin: bin.value, unit: unit.value, amounts: typed, items: counted });
    keep.disabled = false;
    if (!kept) return;
    toast(say("bin-sample-kept", { count: number(kept.items) }));
    leave();
  }

  fit();
  return html(
    "form",
    { class: "card", id: "bin-form", onsubmit: submit, onchange: fit },
    html("h2", {}, say("bin-sample-of", { lot }), html("small", {}, say("bin-hint"))),
    html("div", { class: "fields" }, field(say("bin"), bin), field(say("bin-unit"), unit), itemsField),
    html("div", { class: "fields" }, amounts.map(([name, input]) => field(named(name), input))),
    html("div", { class: "row" }, html("button", { type: "button", onclick: leave }, say("cancel")), remove, keep),
  );
}
