// The Run view: figures, the live picture and the share of each grade.

import { poll, read, readPicture } from "./api.js";
import { nozzleChart, trendChart } from "./charts.js";
import { byId, html, meter, redraw, setText } from "./dom.js";
import { clock, dayAndTime, named, number, own, percent, say } from "./language.js";

const PICTURE_MS = 400;
const TREND_MS = 5000;
const TIGHT_SHARE = 0.8; // of the latency budget

let trend = [];
let fetchTrend;

export function begin(isShown) {
  poll(PICTURE_MS, showPicture, isShown);
  fetchTrend = poll(TREND_MS, async () => (trend = await read("trend")), isShown);
}

export function enter() {
  byId("picture").hidden = true;
  fetchTrend();
}

export function draw(status) {
  const { present, product } = status;
  const isDry = present.dry && (status.dry || present.items > 0);
  const ejected = isDry ? "would-eject" : "ejected";
  byId("figures").replaceChildren(...figures(status, isDry, ejected));
  setText(byId("since"), say("since", { time: dayAndTime(present.since) }));
  setText(byId("share-key"), say(ejected));
  redraw(byId("grades"), [present.grades, product], () => gradeRows(present, product));
  const points = trend.filter(({ time, seconds }) => time - seconds >= present.since);
  redraw(byId("trend"), [points.at(-1), present.since], () => trendChart(points));
  const busy = status.warnings.find(({ code }) => code === "busy-nozzle")?.parameters;
  redraw(byId("nozzles"), [present.shots_by_nozzle, busy], () => nozzleChart(present.shots_by_nozzle, busy));
}

async function showPicture() {
  const picture = byId("picture");
  let jpeg;
  try {
    jpeg = await readPicture();
  } finally {
    picture.hidden = !jpeg?.size; // an old picture would pass for a live one
    byId("no-picture").hidden = !picture.hidden;
  }
  if (picture.hidden) return;
  URL.revokeObjectURL(picture.src);
  picture.src = URL.createObjectURL(jpeg);
}

function figures({ present, product, items_per_s, kg_per_h, recent_latency_ms, budget_ms }, isDry, ejected) {
  const { items, outcomes, grades, dropped_frames } = present;
  const figure = (title, value, below, look) =>
    html("div", { class: "card" }, html("span", {}, say(title)), html("b", { class: look }, value), below);
  const note = (key, count = 0) => html("small", {}, say(key, { count: number(count) }));
  const used = (recent_latency_ms.p99 ?? 0) / budget_ms;
  const health = used > 1 ? "is-bad" : used > TIGHT_SHARE ? "is-warn" : "is-good";
  // In a dry run, what would have been ejected is recorded as escaped.
  const [blown, escaped] = isDry ? [outcomes.escaped, null] : [outcomes.ejected, outcomes.escaped];
  const isDiverted = ({ saleable, outlet }) => saleable && outlet.toLowerCase() !== "accept";
  const diverted = product.grades.filter(isDiverted).reduce((sum, { name }) => sum + (own(grades, name) ?? 0), 0);
  const ofBlown = diverted ? html("small", {}, say("of-it-saleable", { share: percent(Math.min(diverted, blown) / items) })) : note("items-count", blown);
  const latency = [number(recent_latency_ms.p99, 1), html("small", {}, ` / ${budget_ms} ms`)];
  return [
    figure("items-per-s", number(items_per_s), html("small", {}, say("items-since", { count: number(items), time: clock(present.since).slice(0, 5) }))),
    figure("kg-per-h", number(kg_per_h), note(kg_per_h === null ? "no-weight" : "estimated")),
    figure(ejected, percent(blown / items), ofBlown),
    figure("escaped", number(escaped), note("frames-dropped", dropped_frames), escaped ? "is-bad" : ""),
    figure("latency", latency, meter(used, health), used > TIGHT_SHARE ? health : ""),
  ];
}

/** The product's grades in its own order, then any that a change of its limits has taken away. */
function gradeRows({ grades, items }, product) {
  const rules = new Map(product.grades.map((grade) => [grade.name, grade]));
  return [...new Set([...rules.keys(), ...Object.keys(grades)])].map((name) => {
    const count = own(grades, name) ?? 0;
    const look = rules.has(name) ? (rules.get(name).saleable ? "is-good" : "is-warn") : "hint";
    return [
      html("span", { class: "clip", title: name }, named(name)),
      meter(count / (items || 1), look),
      html("b", {}, percent(count / items)),
      html("small", {}, number(count)),
    ];
  });
}
