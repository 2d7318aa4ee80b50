// Questions, and short messages.

import { byId, html } from "./dom.js";
import { say } from "./language.js";

const SHOWN_MS = { success: 3000, failure: 10000 };
let hiding;

export function toast(title, detail = "", kind = "success") {
  const node = byId("toast");
  node.replaceChildren(html("b", {}, title), detail);
  node.className = kind;
  node.hidden = false;
  clearTimeout(hiding);
  hiding = setTimeout(() => (node.hidden = true), SHOWN_MS[kind]);
}

/** Gives the `value` of the choice that was tapped, or undefined. */
export function choose(title, content, choices) {
  const dialog = byId("dialog");
  return new Promise((resolve) => {
    const answer = (value) => () => {
      resolve(value);
      dialog.close();
    };
    const button = ({ text, value, look }) => html("button", { class: look, onclick: answer(value) }, text);
    dialog.replaceChildren(
      html("h2", { id: "dialog-title" }, title),
      ...content,
      html("div", { class: "choices" }, choices.map(button)),
      html("button", { onclick: answer(), autofocus: "" }, say("cancel")),
    );
    dialog.onclose = () => resolve();
    dialog.showModal();
  });
}

export const confirmed = (title, detail, verb) =>
  choose(title, [html("p", {}, detail)], [{ text: verb, value: true, look: "primary" }]);

export const dismiss = () => byId("dialog").close();
