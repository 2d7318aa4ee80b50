// What is on every view: the state, Start, alarms and warnings. Stop is in inline/stop.js.

import { command, daemonClock_s } from "./api.js";
import { choose, dismiss, hideToast } from "./dialogs.js";
import { byId, html, prose, redraw, setText } from "./dom.js";
import { clock, explain, say } from "./language.js";

let lastStart;

export function begin() {
  byId("start").onclick = start;
  document.addEventListener("stop-tapped", () => {
    dismiss();
    hideToast();
    byId("start").disabled = true;
    lastStart?.abort();
  });
}

async function start() {
  const notes = [html("p", {}, say("start-note")), html("p", { class: "hint" }, say("dry-note"))];
  const product = byId("product").textContent;
  const dry = await choose(say("start-question", { product }), notes, [
    { text: say("start-sorting"), value: false, look: "go" },
    { text: say("dry-run"), value: true },
  ]);
  if (dry === undefined) return;
  lastStart?.abort();
  lastStart = new AbortController();
  await command("start", { dry, product, asked_s: daemonClock_s() }, lastStart);
}

export function draw(status) {
  setText(byId("line"), status.line);
  setText(byId("product"), status.product.name);
  setText(byId("lot"), status.lot ?? "–");
  redraw(byId("alarms"), status.alarms, () => status.alarms.map(alarm));
  const problems = Object.entries(status.signals).filter(([, problem]) => problem);
  const warnings = [
    ...status.warnings.map(explain),
    ...problems.map(([name, problem]) => [say("signal-down", { name: name.toUpperCase() }), problem]),
  ];
  redraw(byId("warnings"), warnings, () =>
    warnings.map(([cause, remedy]) => html("p", {}, html("b", {}, prose(cause)), " ", prose(remedy))),
  );
}

/** Stop is never disabled: what the page knows may be old. */
export function drawLink(status, isLive, heard_s) {
  const state = isLive ? (status?.shown_state ?? "connecting") : "offline";
  document.body.dataset.state = state;
  document.title = `${say(state)} · ${status?.line ?? "sorter"}`;
  setText(byId("state"), say(state));
  byId("start").disabled = state !== "stopped" || ["sent", "unanswered"].includes(document.body.dataset.stop);
  byId("offline").hidden = isLive;
  if (isLive) return;
  const cause = status ? say("offline-since", { time: clock(heard_s) }) : say("no-answer");
  redraw(byId("offline"), cause, () => html("div", {}, html("b", {}, cause), say("offline-note")));
}

function alarm(notice) {
  const [cause, remedy] = explain(notice);
  const [from, until] = notice.parameters.unsorted ?? [];
  const text = html(
    "div",
    { class: "grow" },
    html("b", {}, prose(cause)),
    html("p", {}, prose(remedy), " ", html("small", {}, `${clock(notice.time)} · ${notice.code}`)),
    from && html("p", { class: "unsorted" }, say("unsorted", { from: clock(from), until: clock(until + 1) })),
  );
  return html("div", { class: "banner" }, text, html("button", { onclick: () => command("reset") }, say("reset")));
}
