// Questions, and short messages.

import { byId, html, prose } from "./dom.js";
import { say } from "./language.js";

const SHOWN_MS = { success: 3000, failure: 10000, unknown: 10000, waiting: 120000 };
let hiding;

export function toast(title, detail = "", kind = "success") {
  const node = byId("toast");
  node.replaceChildren(html("b", {}, title), ...prose(detail));
  node.className = kind;
  node.hidden = false;
  clearTimeout(hiding);
  hiding = setTimeout(hideToast, SHOWN_MS[kind]);
}

// A question is not modal, since Stop must stay one tap away.
const cover = (inert) => document.querySelectorAll("main, nav, #draft").forEach((node) => (node.inert = inert));

let dropQuestion = () => {};

/** Gives the `value` of the choice that was tapped, or undefined. */
export function choose(title, content, choices) {
  const dialog = byId("dialog");
  dropQuestion(); // one that is still open gets no answer
  return new Promise((resolve) => {
    dropQuestion = resolve;
    const answer = (value) => () => {
      cover(false);
      dialog.close();
      resolve(value);
    };
    const button = ({ text, value, look }) => html("button", { class: look, onclick: answer(value) }, text);
    dialog.replaceChildren(
      html("h2", { id: "dialog-title" }, title),
      ...content,
      html("div", { class: "choices" }, choices.map(button)),
      html("button", { onclick: answer(), autofocus: "" }, say("cancel")),
    );
    dialog.onkeydown = (event) => {
      if (event.key === "Escape") dialog.close();
    };
    // The event comes late, and may be that of the question before.
    dialog.onclose = () => dialog.open || answer()();
    cover(true);
    dialog.show();
  });
}

export const confirmed = (title, detail, verb) =>
  choose(title, [html("p", {}, detail)], [{ text: verb, value: true, look: "primary" }]);

export const hideToast = () => (byId("toast").hidden = true);

export const dismiss = () => byId("dialog").close();
