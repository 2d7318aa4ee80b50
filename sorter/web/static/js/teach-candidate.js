// A trained model: what it would change, and putting it live.

import { html, prose } from "./dom.js";
import { named, number, percent, say } from "./language.js";
import { FIGURES, measured } from "./teach-standing.js";

export function candidateCard(candidate, line, actions) {
  const { against, moves, forgotten, scarce, may_sort } = candidate;
  const items = moves.reduce((sum, move) => sum + move.count, 0);
  const changed = moves.filter((move) => move.before !== move.after);
  const counts = { changed: number(changed.reduce((sum, move) => sum + move.count, 0)), items: number(items) };
  const isLive = line?.model === candidate.digest;
  const title = isLive ? say("teach-is-live") : against ? say("teach-would-change", counts) : say("teach-would-eject", counts);
  const isStale = line && !isLive && line.model !== against.digest;
  const card = html(
    "div",
    { class: "card" },
    html("h2", { class: isLive ? "is-good" : "" }, title),
    figures(candidate),
    html("small", {}, say("teach-unseen-note")),
    forgotten.length > 0 && html("p", { class: "is-warn" }, say("teach-forgotten", { names: forgotten.map(named).join(", ") })),
    scarce.length > 0 && html("p", { class: "is-warn" }, say("teach-scarce", { names: scarce.map(named).join(", ") })),
    !may_sort && html("p", { class: "is-warn" }, prose(say("teach-untried"))),
    html("small", {}, prose(say("teach-written", { file: candidate.model }))),
    html(
      "div",
      { class: "row" },
      line && !isLive && !isStale && html("button", { class: "primary", onclick: actions.live }, say("teach-live")),
      isStale && html("button", { class: "primary", onclick: actions.compare }, say("teach-compare")),
      line?.can_go_back && html("button", { onclick: actions.back }, say("teach-back")),
      html("button", { onclick: () => actions.ask(false) }, say("teach-more")),
    ),
  );
  return [card, changed.map((move) => moveCard(move, items))];
}

function figures({ against, moves, before, after }) {
  const sides = Object.entries(against ? { before, after } : { after });
  const row = (tag, title, cell) => html("tr", {}, html(tag, {}, title), sides.map((side) => html(tag, {}, cell(...side))));
  const share = (wanted) => moves.filter(wanted).reduce((sum, move) => sum + move.count, 0);
  return html(
    "table",
    {},
    row("th", "", (side) => (side === "before" ? say("teach-old") : say("teach-new"))),
    row("td", say("ejected"), (side) => percent(share((move) => move[side] !== "accept") / share(() => true))),
    Object.entries(FIGURES).map(([key, title]) => row("td", say(title), (_, outlook) => measured(outlook[key]))),
  );
}

function moveCard({ before, after, count, pictures }, items) {
  const title = say("teach-move", { before: named(before), after: named(after) });
  return html(
    "div",
    { class: "card move" },
    html("h2", {}, title, html("small", {}, `${number(count)} · ${percent(count / items)}`)),
    html("div", { class: "tiles" }, pictures.filter(Boolean).map((src) => html("img", { src, alt: "" }))),
  );
}
