// The Lots view.

import { command, poll, read } from "./api.js";
import * as check from "./check.js";
import { confirmed, toast } from "./dialogs.js";
import { byId, html, redraw } from "./dom.js";
import { dayAndTime, number, say } from "./language.js";
import { reportButton, saveButton } from "./report.js";

const LOTS_MS = 2500;

let openLot = null;
let lots = null;
let fetchLots;

export function begin(isShown) {
  fetchLots = poll(LOTS_MS, async () => (lots = await read("lots")), isShown);
  byId("lot-form").onsubmit = (event) => {
    event.preventDefault();
    startLot();
  };
  byId("end-lot").onclick = endLot;
}

export function enter() {
  fetchLots();
}

export function draw(status) {
  if (status.lot !== openLot) fetchLots();
  openLot = status.lot;
  byId("end-lot").disabled = openLot === null;
  if (lots === null) return;
  redraw(byId("lot-list"), lots.map((lot) => [lot.name, lot.ended_at, notes(lot)]), () =>
    lots.length ? lots.map(row) : html("p", { class: "empty" }, say("no-lots")),
  );
  const counters = byId("lot-list").querySelectorAll(".counts");
  counters.forEach((node, index) => redraw(node, lots[index], () => counts(lots[index])));
}

async function startLot() {
  const name = byId("lot-name").value.trim() || null;
  const ends = openLot ?? "";
  if (ends && !(await confirmed(say("start-lot"), say("ends-open-lot", { name: ends }), say("start-lot")))) return;
  const offerToContinue = async () =>
    (await confirmed(say("continue-question", { name }), say("continue-note"), say("continue-lot"))) &&
    command("lot_start", { name, ends, continues: true });
  const status = await command("lot_start", { name, ends }, undefined, { "earlier-lot": offerToContinue });
  if (!status) return;
  byId("lot-name").value = "";
  toast(say("lot-started", { name: status.lot }));
}

async function endLot() {
  const name = openLot;
  if (!(await confirmed(say("end-question", { name }), say("end-note"), say("end-lot")))) return;
  if (await command("lot_end", { name })) toast(say("lot-ended", { name }));
}

function notes({ state, simulated, crashes, unsorted_s, unseen, unrecorded }) {
  const flags = Object.entries({ simulated, crashed: crashes, unsorted: unsorted_s || unseen, unrecorded });
  return [state, ...flags.filter(([, applies]) => applies).map(([key]) => key)].map((key) => say(`lot-${key}`));
}

function row(lot) {
  const { name, state, started_at, ended_at, utc_offsets_s } = lot;
  const period = `${dayAndTime(started_at, utc_offsets_s[0])} – ${ended_at ? dayAndTime(ended_at, utc_offsets_s[1]) : ""}`;
  const toCheck = html("a", { class: "button", href: "#check", onclick: () => check.want(name) }, say("check-lot"));
  return html(
    "div",
    { class: `card lot ${state}` },
    html("div", {}, html("b", {}, name), html("small", {}, [...notes(lot), period].join(" · "))),
    html("div", { class: "counts" }),
    state !== "removed" && html("div", { class: "row" }, toCheck, reportButton(name), saveButton(name, "csv")),
  );
}

function counts(lot) {
  const count = (key) => {
    const look = key === "escaped" && lot.escaped ? "is-bad" : "";
    return html("div", {}, html("small", {}, say(key)), html("b", { class: look }, number(lot[key])));
  };
  return lot.state === "removed" ? [] : ["items", "ejected", "escaped"].map(count);
}
