// The thresholds that a checked lot proposes, with their price, and a button to apply them.

import { command, read } from "./api.js";
import { toast } from "./dialogs.js";
import { html, prose } from "./dom.js";
import { named, number, say } from "./language.js";

const PROPOSAL_TIMEOUT_MS = 60000;

/** `show` takes a function that builds the view, and `leave` ends it. */
export async function showProposal(lot, show, leave) {
  let isLeft = false;
  const back = () => {
    isLeft = true;
    leave();
  };
  const card = (...content) => html("div", { class: "card", id: "proposal" }, html("h2", {}, say("proposal-of", { lot })), ...content);
  const buttons = (...others) => html("div", { class: "row" }, html("button", { onclick: back }, say("cancel")), ...others);
  show(() => card(html("p", {}, say("proposal-waiting")), buttons()));
  let build;
  try {
    const proposal = await read("check-proposal", { lot }, PROPOSAL_TIMEOUT_MS);
    build = () => card(...described(proposal), buttons(proposal.options.map((option) => applyButton(lot, option, back))));
  } catch (error) {
    build = () => card(html("p", { class: "check-note" }, prose(error.message)), buttons());
  }
  if (!isLeft) show(build);
}

function applyButton(lot, { hold, id }, leave) {
  async function apply({ currentTarget: button }) {
    button.disabled = true;
    const isApplied = await command("check-thresholds", { lot, id });
    button.disabled = false;
    if (!isApplied) return;
    toast(say("thresholds-applied"), say("thresholds-undo"));
    leave();
  }
  return html("button", { class: "primary grow", onclick: apply }, say(`apply-${hold}`));
}

function described(proposal) {
  const { finding, checked, bin_found_more, options } = proposal;
  const reasons = new Set(options.map((option) => option.sorts_to_grade).filter(Boolean));
  const tooTight = new Set(options.flatMap((option) => option.too_tight_to_show));
  const notes = [
    ...[...tooTight].map((name) => say("too-tight-to-show", { name: named(name) })),
    bin_found_more && say("proposal-bin"),
    ...[...reasons].map((reason) => say(`to-grade-${reason}`)),
  ];
  return [
    html("p", { id: "proposal-finding", class: finding === "met" ? "is-good" : "is-warn" }, say(`proposal-${finding}`)),
    prices(proposal),
    html("small", {}, say("proposal-rests-on", { count: number(checked) })),
    notes.filter(Boolean).map((note) => html("p", { class: "check-note" }, note)),
  ];
}

function prices({ now, options, critical_checked }) {
  const columns = [now, ...options];
  const row = (title, limit, cell) => html("tr", {}, html("td", {}, title), html("td", {}, limit), columns.map(cell));
  const plain = (title, text) => row(title, "", (column) => html("td", {}, text(column)));
  const figure = ({ estimate, low, high, met }) =>
    html(
      "td",
      { class: met === false ? "is-bad" : undefined },
      `${number(estimate, 2)}${met === false ? " ✕" : ""} `,
      html("small", {}, `${number(low, 2)} – ${number(high, 2)}`),
    );
  const limited = (title, pick) => row(title, `≤ ${pick(now).limit}`, (column) => figure(pick(column)));
  const threshold = (name, pick) =>
    columns.some((column) => pick(column) !== pick(now)) && plain(say("threshold-of", { name }), (column) => String(pick(column)));
  const heads = ["measure", "limit", "now", ...options.map(({ hold }) => `option-${hold}`)];
  return html(
    "table",
    {},
    html("tr", {}, heads.map((key) => html("th", {}, say(key)))),
    limited(say("limit-on-loss"), (column) => column.good_lost_percent),
    Object.keys(now.percent_in_accepted).map((name) =>
      limited(say("limit-on-accepted", { name: named(name) }), (column) => column.percent_in_accepted[name]),
    ),
    row(say("all-defects-accepted"), "", (column) => figure(column.accepted_defect_percent)),
    plain(say("checked-defects-removed"), (column) => number(column.defects_removed_percent)),
    plain(say("critical-passed"), (column) => `${column.critical_passed} / ${critical_checked}`),
    now.held_out_critical_passed_percent !== null &&
      plain(say("held-out-critical-passed"), (column) => number(column.held_out_critical_passed_percent, 1)),
    Object.keys(now.thresholds).map((name) => threshold(named(name), (column) => column.thresholds[name])),
    threshold(say("novelty"), (column) => column.novelty_threshold),
  );
}
