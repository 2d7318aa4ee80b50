// A lot's report, in place of the view and under Stop. The page is never left, so no error can take Stop away.

import { inTurn, readFile, REPORT_TIMEOUT_MS } from "./api.js";
import { hideToast, toast } from "./dialogs.js";
import { byId, html, prose } from "./dom.js";
import { say } from "./language.js";

const KEPT_FOR_SAVING_MS = 60000;

let shownLot = null;
let giveUp = () => {};
let isSaving = false;

const path = (kind, lot) => `report.${kind}?${new URLSearchParams({ lot, language: document.documentElement.lang })}`;

export const reportButton = (lot) => html("button", { onclick: () => open(lot) }, say("report"));

export const saveButton = (lot, kind) => html("button", { onclick: () => save(lot, kind) }, say(`save-${kind}`));

export function closeReport() {
  giveUp();
  byId("report")?.remove();
  shownLot = null;
}

async function open(lot) {
  closeReport();
  shownLot = lot;
  const frame = html("iframe", { title: say("report"), hidden: "" });
  const news = html("div", { class: "empty", role: "status" }, html("p", {}, say("report-waiting")), html("progress"));
  const back = html("button", { class: "primary", onclick: closeReport }, say("back"));
  const print = html("button", { disabled: "", onclick: () => frame.contentWindow.print() }, say("print"));
  const bar = html("div", { class: "row" }, back, print, saveButton(lot, "html"), saveButton(lot, "csv"));
  document.querySelector("main").append(html("div", { id: "report" }, bar, news, frame));
  back.focus();
  await inTurn(() => load(frame, path("html", lot)));
  if (frame.contentDocument?.getElementById("verdict")) {
    [news.hidden, frame.hidden, print.disabled] = [true, false, false];
  } else {
    const again = html("button", { onclick: () => open(lot) }, say("try-again"));
    news.replaceChildren(html("b", {}, say("failed-report")), html("p", {}, prose(problemIn(frame))), again);
    frame.remove();
  }
}

function load(frame, source) {
  if (!frame.isConnected) return;
  return new Promise((resolve) => {
    frame.onload = giveUp = resolve;
    setTimeout(resolve, REPORT_TIMEOUT_MS);
    frame.src = source;
  });
}

/** A browser shows a refusal's JSON as text, and hides its own error page. */
function problemIn(frame) {
  try {
    return JSON.parse(frame.contentDocument.querySelector("pre").textContent).error;
  } catch {
    return say("no-answer");
  }
}

async function save(lot, kind) {
  if (isSaving) return;
  isSaving = true;
  toast(say("report-waiting"), "", "waiting");
  try {
    const file = await readFile(path(kind, lot));
    const href = URL.createObjectURL(file);
    html("a", { href, download: file.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEPT_FOR_SAVING_MS);
    hideToast();
  } catch (error) {
    toast(say("failed-report"), error.message, "failure");
  } finally {
    isSaving = false;
  }
}

addEventListener("hashchange", closeReport);
document.querySelector("nav")?.addEventListener("click", (event) => event.target.closest("a") && closeReport());
byId("language").addEventListener("click", () => shownLot !== null && open(shownLot));
