// A lot's verdict, its two main figures, and each limit.

import { html } from "./dom.js";
import { named, number, say } from "./language.js";

const LOOKS = { pass: "is-good", fail: "is-bad", undecided: "is-warn" };

const share = (value) => (value == null ? "–" : `${number(value, 2)}%`);

export function findings(standing) {
  const { verdict, more_to_check, accepted_defect_percent, good_lost_percent, rests_on, tolerances } = standing;
  const more = verdict === "undecided" && more_to_check && say("check-more", { count: number(more_to_check) });
  return [
    html(
      "div",
      { id: "findings" },
      html(
        "div",
        { class: "card" },
        html("span", {}, say("verdict")),
        html("b", { id: "verdict", class: LOOKS[verdict] }, say(`verdict-${verdict.replace(" ", "-")}`)),
        html("small", {}, more || say("items-count", { count: number(standing.lot.items) })),
      ),
      figure("accepted-defects", accepted_defect_percent, rests_on.accepted, standing.by),
      figure("good-lost", good_lost_percent, rests_on.rejected, standing.by),
    ),
    ...notes(standing).map((note) => html("p", { class: "check-note" }, note)),
    tolerances.length > 0 && html("div", { class: "card" }, limits(tolerances)),
  ];
}

function figure(key, found, { pictures, bin_items }, by) {
  const sources = [pictures && say("on-pictures", { count: number(pictures) }), bin_items && say("on-bin", { count: number(bin_items) })];
  return html(
    "div",
    { class: "card", id: key },
    html("span", {}, say(key)),
    html("b", {}, found ? share(found.estimate) : say("not-known")),
    html("small", {}, found ? say(`interval-${by}`, { low: share(found.low), high: share(found.high) }) : say("until-checked")),
    found && html("small", {}, sources.filter(Boolean).join(" · ")),
  );
}

function notes({ lot, later_items, disagreements }) {
  const disagreement = ({ bin, what, bin_percent, pictures_percent }) =>
    say("bin-disagrees", { bin: named(bin), what: named(what), scooped: share(bin_percent), pictured: share(pictures_percent) });
  return [
    lot.simulated && say("lot-simulated"),
    lot.unrecorded && say("lot-unrecorded"),
    later_items && say("came-later", { count: number(later_items) }),
    ...disagreements.map(disagreement),
  ].filter(Boolean);
}

function limits(tolerances) {
  const cells = (tag, texts) => texts.map((text) => html(tag, {}, text));
  const hasSeveral = new Set(tolerances.map(({ product }) => product)).size > 1;
  const row = ({ product, kind, name, what, limit_min, limit_max, found, at_least, at_most, result }) => {
    const measure = kind === "counted" ? what : say(`limit-on-${kind}`, { name: named(name) });
    const limit = [limit_min !== null && `≥ ${limit_min}`, limit_max !== null && `≤ ${limit_max}`].filter(Boolean).join(", ");
    const bounds = at_most === null ? "–" : `${number(at_least, 2)} – ${number(at_most, 2)}`;
    const texts = [hasSeveral ? `${product}: ${measure}` : measure, limit, number(found, 2), bounds];
    return html("tr", {}, cells("td", texts), html("td", { class: LOOKS[result] }, say(`verdict-${result}`)));
  };
  const heads = ["measure", "limit", "found", "bounds", "verdict"].map((key) => say(key));
  return html("table", { id: "tolerances" }, html("tr", {}, cells("th", heads)), tolerances.map(row));
}
