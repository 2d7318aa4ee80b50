// The Run view: figures, the live picture and the share of each grade.

import { poll, read, readPicture } from "./api.js";
import { nozzleChart, trendChart } from "./charts.js";
import { byId, html, meter, redraw, setText } from "./dom.js";
import { dayAndTime, named, number, own, percent, say } from "./language.js";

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
  byId("figures").replaceChildren(...figures(status));
  setText(byId("since"), say("since", { time: dayAndTime(status.started) }));
  redraw(byId("grades"), [status.grades, status.product], () => gradeRows(status));
  redraw(byId("trend"), trend.at(-1), () => trendChart(trend));
  const busy = status.warnings.find(({ code }) => code === "busy-nozzle")?.parameters;
  redraw(byId("nozzles"), [status.shots_by_nozzle, busy], () => nozzleChart(status.shots_by_nozzle, busy));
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

function figures({ items, outcomes, items_per_s, kg_per_h, recent_latency_ms, budget_ms, dropped_frames }) {
  const figure = (title, value, below, look) =>
    html("div", { class: "card" }, html("span", {}, say(title)), html("b", { class: look }, value), below);
  const note = (key, count = 0) => html("small", {}, say(key, { count: number(count) }));
  const used = (recent_latency_ms.p99 ?? 0) / budget_ms;
  const health = used > 1 ? "is-bad" : used > TIGHT_SHARE ? "is-warn" : "is-good";
  const alarming = outcomes.escaped ? "is-bad" : "";
  const latency = [number(recent_latency_ms.p99, 1), html("small", {}, ` / ${budget_ms} ms`)];
  return [
    figure("items-per-s", number(items_per_s), note("in-all", items)),
    figure("kg-per-h", number(kg_per_h), note(kg_per_h === null ? "no-weight" : "estimated")),
    figure("ejected", percent(outcomes.ejected / items), note("items-count", outcomes.ejected)),
    figure("escaped", number(outcomes.escaped), note("frames-dropped", dropped_frames), alarming),
    figure("latency", latency, meter(used, health), used > TIGHT_SHARE ? health : ""),
  ];
}

/** The product's grades in its own order, then those that an earlier product left in the counts. */
function gradeRows({ grades, items, product }) {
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
