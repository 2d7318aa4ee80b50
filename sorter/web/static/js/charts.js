// The trend, and shots by nozzle.

import { html, svg } from "./dom.js";
import { clock, named, number, percent, say } from "./language.js";

const stretched = (width, height, ...shapes) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img" }, ...shapes);

/** A round figure just above the largest, whose half is round too. */
function ceiling(values, least) {
  const most = Math.max(least, ...values);
  const unit = 10 ** Math.floor(Math.log10(most));
  return unit * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= most * 0.999);
}

export function trendChart(points) {
  if (points.length < 2) return html("p", { class: "empty" }, say("no-trend"));
  const [first_s, last_s] = [points[0].time, points.at(-1).time];
  const topRate = ceiling(points.map((point) => point.items_per_s), 10);
  const topShare = ceiling(points.map((point) => point.reject_share), 0.1);
  const line = (look, top, valueOf) => {
    let pen = "M";
    const steps = points.map((point) => {
      const value = valueOf(point);
      const step = value === null ? "" : `${pen}${(point.time - first_s) / (last_s - first_s)} ${1 - value / top}`;
      pen = value === null ? "M" : "L";
      return step;
    });
    return svg("path", { class: look, d: steps.join("") });
  };
  const axis = (look, top, format) =>
    html("div", { class: `axis ${look}` }, [1, 0.5, 0].map((part) => html("span", {}, format(part * top, 0))));
  return [
    axis("rate", topRate, number),
    stretched(
      1,
      1,
      svg("path", { class: "grid", d: "M0 0H1M0 .5H1M0 1H1" }),
      line("share", topShare, (point) => (point.items_per_s ? point.reject_share : null)),
      line("rate", topRate, (point) => point.items_per_s),
    ),
    axis("share", topShare, percent),
    html("div", { class: "times" }, [first_s, last_s].map((time_s) => html("span", {}, clock(time_s)))),
  ];
}

/** Each bank has its own scale. `busy` is the nozzle that the daemon warns of. */
export function nozzleChart(shotsByBank, busy) {
  return Object.entries(shotsByBank).map(([bank, shots]) => {
    const most = Math.max(...shots);
    const bars = shots.map((count, nozzle) => {
      const height = count / (most || 1);
      const look = busy?.bank === bank && busy.nozzle === nozzle ? "busy" : undefined;
      return svg("rect", { class: look, x: nozzle + 0.12, y: 1 - height, width: 0.76, height });
    });
    return [
      html("span", { class: "clip" }, named(bank)),
      stretched(shots.length, 1, bars),
      html("small", {}, most ? say("busiest", { count: number(most), nozzle: shots.indexOf(most) }) : "0"),
    ];
  });
}
