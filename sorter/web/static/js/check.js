// The Check view: a lot's standing, from which one goes to the pictures or to a bin sample, and comes back.

import { command, read } from "./api.js";
import { binForm } from "./check-bin.js";
import { PictureGrid } from "./check-grid.js";
import { showProposal } from "./check-proposal.js";
import { findings } from "./check-verdict.js";
import { toast } from "./dialogs.js";
import { byId, html, prose, redraw } from "./dom.js";
import { number, say } from "./language.js";
import { reportButton } from "./report.js";

const STANDING_TIMEOUT_MS = 30000;
const FURTHER_COUNT = 200;

let lot = "";
let wantedCount = null;
let standing = null;
let problem = null;
let task = null; // builds what is shown in place of the standing
let version = 0;

/** The lot to show when the view is next entered. */
export function want(name, count = null) {
  [lot, wantedCount, task] = [name, count, null];
}

/** A look at another view leaves the pictures, and what was tapped, as they are. */
export function enter() {
  if (task) draw();
  else showStanding();
}

export function draw() {
  redraw(byId("check-view"), version, () => (task ? task() : standing ? overview() : waiting()));
}

function show(next) {
  [task, version] = [next, version + 1];
  draw();
}

async function showStanding() {
  const asked = lot;
  [standing, problem] = [null, null];
  show(null);
  try {
    const found = await read("check-standing", { lot }, STANDING_TIMEOUT_MS);
    if (asked === lot) standing = found;
  } catch (error) {
    if (asked === lot) problem = error.message;
  }
  if (!task) show(null);
}

function switchTo(name) {
  want(name);
  showStanding();
}

function waiting() {
  if (problem === null) return html("p", { class: "empty" }, say("connecting"));
  const again = html("button", { onclick: () => switchTo("") }, say("reload"));
  return html("div", { class: "card row" }, html("p", { class: "grow" }, prose(problem)), again);
}

function nextCount() {
  const toUsual = standing.usual_count - standing.answered;
  const further = (standing.verdict === "undecided" && standing.more_to_check) || FURTHER_COUNT;
  return Math.min(wantedCount ?? (toUsual > 0 ? toUsual : further), standing.pictures_left);
}

function overview() {
  const { name } = standing.lot;
  const count = nextCount();
  const option = (each) => html("option", { value: each, selected: each === name ? "" : undefined }, each);
  const button = (text, isEnabled, work, look) =>
    html("button", { class: look, disabled: isEnabled ? undefined : "", onclick: work }, text);
  // From here on it is this lot, even if a newer one begins.
  const pinned = (work) => () => {
    lot = name;
    work();
  };
  const grid = () => new PictureGrid(name, standing.answered, show, leavePictures);
  return [
    html(
      "div",
      { class: "row" },
      html("select", { class: "grow", "aria-label": say("lot"), onchange: (event) => switchTo(event.target.value) }, standing.lots.map(option)),
      button(say("check-pictures", { count: number(count) }), count, pinned(() => grid().check(count)), "primary"),
      button(say("enter-bin-sample"), standing.bins.classes.length, pinned(() => show(() => binForm(name, standing.bins, showStanding)))),
    ),
    ...findings(standing),
    html(
      "div",
      { class: "row" },
      button(say("propose-thresholds"), standing.answered, pinned(() => showProposal(name, show, showStanding))),
      button(say("change-answers"), standing.answered, pinned(() => grid().revise())),
      button(say("teach-answers"), standing.answered, () => teach(name)),
      reportButton(name),
    ),
  ];
}

function leavePictures() {
  wantedCount = null;
  showStanding();
}

async function teach(name) {
  const taught = await command("check-teach", { lot: name });
  if (taught) toast(say("answers-taught", { count: number(taught.pictures) }), taught.folder);
}
