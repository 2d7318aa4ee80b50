// Beside the pages: how well it would now sort, what has been answered, and Train.

import { html } from "./dom.js";
import { named, number, say } from "./language.js";

/** With its interval, since a few dozen pictures give only a rough figure. */
export function measured(figure) {
  if (!figure) return [html("b", {}, "–")];
  const [low, high, count] = [figure.low, figure.high, figure.pictures].map((value) => number(value));
  return [html("b", {}, `${number(figure.estimate)}%`), html("small", {}, say("teach-interval", { low, high, count }))];
}

export const FIGURES = { defects_removed_percent: "teach-removed", good_lost_percent: "teach-lost" };

export const lacksChecks = (trial) => Boolean(trial) && (trial.good < trial.least_good || trial.bad < trial.least_bad);

export function standingCard({ standing, trial, only_checks, has_model, line, busy }, actions) {
  const button = (text, onclick, possible = true, look = "") =>
    html("button", { class: look, disabled: possible && !busy ? undefined : "", onclick }, text);
  const figure = ([key, title]) => html("div", { class: "figure" }, html("span", {}, say(title)), measured(standing.estimate[key]));
  const counts = Object.entries(standing.classes);
  const answered = counts.reduce((sum, [, count]) => sum + count, 0);
  const advice = standing.enough ? say("teach-settled") : say("teach-go-on");
  return html(
    "div",
    { class: "card" },
    Object.entries(FIGURES).map(figure),
    html("small", {}, say("teach-estimate-note")),
    html("p", { id: "teach-advice", class: standing.enough ? "is-good" : "" }, advice),
    button(say("teach-train"), actions.train, standing.good.length > 0, standing.enough ? "primary" : ""),
    has_model && button(say("teach-newest"), actions.compare),
    lacksChecks(trial) && html("small", { class: "is-warn" }, say("teach-trial", trial)),
    lacksChecks(trial) && !only_checks && button(say("teach-checks"), () => actions.ask(true)),
    only_checks && button(say("teach-more"), () => actions.ask(false)),
    html("b", {}, say("teach-answered", { count: number(answered), waiting: number(standing.waiting) })),
    html("small", {}, counts.map(([name, count]) => `${named(name)} ${number(count)}`).join(" · ")),
    line && button(say("teach-pour-more"), actions.pour, line.running),
    line?.can_go_back && html("button", { onclick: actions.back }, say("teach-back")),
  );
}
