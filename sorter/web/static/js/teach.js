// The Teach view: pour, answer pages, train, and put the model live. The server keeps the state, and this follows it.

import { command, poll, read } from "./api.js";
import { confirmed } from "./dialogs.js";
import { byId, html, meter, prose, redraw } from "./dom.js";
import { number, say } from "./language.js";
import { candidateCard } from "./teach-candidate.js";
import * as sheet from "./teach-sheet.js";
import { standingCard } from "./teach-standing.js";

const POLL_MS = 500;

const parts = Object.fromEntries(["work", "candidate", "sheet", "standing"].map((id) => [id, html("div", { id: `teach-${id}` })]));
let state = null; // {turn, line, doing, share, count}
let shown = {};
let fetchState;

export function begin(isShown) {
  byId("teach-view").append(...Object.values(parts));
  sheet.begin(parts.sheet, tap);
  fetchState = poll(POLL_MS, hear, isShown);
}

export const enter = () => fetchState();

export function draw() {
  if (!state) return;
  const { line, doing, share, count } = state;
  const candidate = doing ? null : shown.candidate;
  redraw(parts.work, [doing, shown.problem, Boolean(shown.standing), line?.running], workCard);
  if (doing) parts.work.querySelector(".progress").replaceChildren(meter(share ?? 0, "rate"), progressText(doing, share, count));
  redraw(parts.candidate, [candidate && state.turn, line], () => candidate && candidateCard(candidate, line, actions));
  const standing = !candidate && shown.standing && { ...shown, ask: null, candidate: null, line, busy: Boolean(doing) };
  redraw(parts.standing, standing, () => standing && standingCard(standing, actions));
  parts.sheet.hidden = Boolean(doing || candidate || !shown.standing);
  sheet.draw(shown);
}

async function hear() {
  const latest = await read("teach", state ? { turn: state.turn } : {});
  [state, shown] = [latest, latest.shown ?? shown];
  draw();
}

async function tap(action, values = {}) {
  const answer = await command(`teach/${action}`, { turn: state.turn, ...values });
  fetchState();
  return Boolean(answer?.done);
}

const actions = {
  pour: () => tap("pour"),
  ask: (only_checks) => tap("ask", { only_checks }),
  train: () => tap("train"),
  compare: () => tap("compare"),
  async live() {
    const question = say("teach-live-question", { name: state.line.product });
    if (await confirmed(question, say("teach-live-note"), say("teach-live-verb"))) await tap("live");
  },
  async back() {
    if (await confirmed(say("teach-back-question"), say("teach-live-note"), say("teach-back-verb"))) await tap("back");
  },
};

function workCard() {
  const { line, doing } = state;
  const halt = { pouring: say("teach-enough"), training: say("cancel") }[doing];
  const retry = html("button", { onclick: () => actions.ask(false) }, say("teach-more"));
  const problem = shown.problem && html("div", { class: "banner", role: "alert" }, html("p", { class: "grow" }, prose(shown.problem)), retry);
  if (doing) {
    const heading = html("h2", {}, say(`teach-${doing}`), doing === "training" && line && html("small", {}, say("teach-line-first")));
    const button = halt && html("button", { onclick: () => tap("halt") }, halt);
    return html("div", { class: "card" }, heading, html("div", { class: "progress", role: "status" }), button);
  }
  if (shown.standing) return problem;
  const pour = line && html("button", { class: "primary", disabled: line.running ? undefined : "", onclick: actions.pour }, say("teach-pour"));
  const back = line?.can_go_back && html("button", { onclick: actions.back }, say("teach-back"));
  const advice = html("p", {}, prose(line ? say("teach-pour-note") : say("teach-add-note")));
  return [problem, html("div", { class: "card" }, html("h2", {}, say("teach-begin")), advice, html("div", { class: "row" }, pour, back))];
}

function progressText(doing, share, count) {
  if (doing === "pouring") return say("teach-pictures", { count: number(count ?? 0) });
  return share === null ? "" : `${number(100 * share)}%`;
}
