// What is on every view: the state, Start, alarms and warnings. Stop is in inline/stop.js.

import { command, daemonClock_s } from "./api.js";
import { choose, dismiss, hideToast } from "./dialogs.js";
import { byId, html, prose, redraw, setText } from "./dom.js";
import { clock, explain, say } from "./language.js";

let latest;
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

/** What each kind of Start would do with the feeder. */
function startChoices({ may_sort, may_feed_dry }) {
  const choice = (key, value, look) => ({ key, text: say(key), value, look });
  return [
    may_sort && choice("start-sorting", { dry: false }, "go"),
    may_feed_dry && choice("start-dry", { dry: true }),
    !may_sort && choice("start-unfed", { dry: false, feeds: false }),
  ].filter(Boolean);
}

async function start() {
  const product = latest.product.name;
  const choices = startChoices(latest);
  const note = ({ key, text }) => html("p", {}, html("b", {}, text), html("br"), say(`${key}-note`));
  const notes = [!latest.may_sort && html("p", { class: "is-warn" }, say("may-not-sort")), ...choices.map(note)];
  const kind = await choose(say("start-question", { product }), notes.filter(Boolean), choices);
  if (kind === undefined) return;
  lastStart?.abort();
  lastStart = new AbortController();
  await command("start", { ...kind, product, asked_s: daemonClock_s() }, lastStart);
}

export function draw(status) {
  latest = status;
  setText(byId("feeder"), say(!status.board.connected ? "not-known" : status.board.feeder ? "feeder-on" : "feeder-off"));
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
