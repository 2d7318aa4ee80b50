// Joins the views to the daemon's status, and says so plainly when that is stale.

import { poll, readStatus } from "./api.js";
import * as check from "./check.js";
import { dismiss } from "./dialogs.js";
import { byId } from "./dom.js";
import "./double-tap.js";
import * as header from "./header.js";
import * as lots from "./lots.js";
import { closeReport } from "./report.js";
import * as review from "./review.js";
import * as run from "./run.js";
import * as teach from "./teach.js";
import * as tune from "./tune.js";

const STATUS_MS = 500;
const STALE_MS = 3000;
const views = new Map(Object.entries({ run, tune, review, teach, lots, check }));

let status = null;
let heard_ms = Date.now();
let refused = false;
let shown = "run";

const isLive = () => !refused && Date.now() - heard_ms < STALE_MS;

function draw() {
  if (status) {
    header.draw(status);
    views.get(shown).draw(status);
    if (shown !== "tune" && tune.hasDraft()) tune.draw(status);
  }
  header.drawLink(status, isLive(), heard_ms / 1000);
  for (const node of document.querySelectorAll("section, #alarms, #draft > *")) node.inert = !isLive();
}

async function hear() {
  try {
    const latest = await readStatus();
    const isNew = latest.started !== status?.started;
    const isNewAlarm = latest.alarms.length && latest.alarms[0].time !== status?.alarms[0]?.time;
    [status, heard_ms, refused] = [latest, Date.now(), false];
    if (isNew || isNewAlarm) {
      dismiss();
      document.querySelector("main").scrollTo(0, 0);
    }
    if (isNewAlarm) closeReport();
    if (isNew) views.get(shown).enter(status);
  } catch {
    refused = true;
  }
  draw();
}

function showView() {
  shown = views.has(location.hash.slice(1)) ? location.hash.slice(1) : "run";
  for (const name of views.keys()) byId(`${name}-view`).hidden = name !== shown;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${shown}` ? "page" : null;
  document.querySelector("main").scrollTo(0, 0);
  enter();
}

function enter() {
  if (status) views.get(shown).enter(status);
  draw();
}

byId("language").addEventListener("click", enter); // some of the words come from the server
header.begin();
for (const [name, view] of views) view.begin?.(() => status && isLive() && name === shown && !document.hidden);
const hearNow = poll(STATUS_MS, hear);
document.addEventListener("commanded", hearNow);
document.addEventListener("visibilitychange", hearNow);
addEventListener("hashchange", showView);
setInterval(() => isLive() || draw(), STATUS_MS);
showView();
document.body.dataset.loaded = "yes";
byId("incomplete").hidden = true;
