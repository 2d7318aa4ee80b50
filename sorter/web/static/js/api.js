// Asking the daemon. The page polls, so a browser that stalls just stops asking and nothing queues for it.

import { toast } from "./dialogs.js";
import { address } from "./dom.js";
import { say, useZone } from "./language.js";

const READ_TIMEOUT_MS = 3000;
const COMMAND_TIMEOUT_MS = 8000;
export const REPORT_TIMEOUT_MS = 120000;
const MOST_AT_ONCE = 4; // a browser opens six connections to a server, and Stop needs two
const NO_ANSWER = 504;

/** The server's word that it did not do what was asked. After any other error, it may have. */
class Refusal extends Error {
  constructor({ error, code }) {
    super(error);
    this.code = code;
  }
}

let underWay = 0;
const waiting = [];

export async function inTurn(work) {
  if (underWay < MOST_AT_ONCE) underWay += 1;
  else await new Promise((resolve) => waiting.push(resolve));
  try {
    return await work();
  } finally {
    if (waiting.length) waiting.shift()();
    else underWay -= 1;
  }
}

/** `take` makes the answer of the response. The time limit covers the wait for a turn. */
function request(path, take, { headers, ...options }) {
  return inTurn(async () => {
    const response = await fetch(address(path), { ...options, headers: { ...headers, "Accept-Language": document.documentElement.lang } });
    if (response.ok) return take(response);
    const isJson = response.headers.get("content-type") === "application/json";
    const problem = isJson ? await response.json() : { error: await response.text() };
    // A proxy's own 5xx says nothing of what the sorter did.
    const isRefusal = response.status < 500 || (isJson && response.status !== NO_ANSWER);
    throw isRefusal ? new Refusal(problem) : new Error();
  }).catch((error) => {
    throw error instanceof Refusal ? error : new Error(say("no-answer")); // and not the browser's own words
  });
}

const within = (timeout_ms) => ({ signal: AbortSignal.timeout(timeout_ms) });
const asJson = (response) => response.json();

async function asFile(response) {
  const name = response.headers.get("content-disposition").split("''").at(-1);
  return new File([await response.blob()], decodeURIComponent(name));
}

export const read = (name, values = {}, timeout_ms = READ_TIMEOUT_MS) =>
  request(`api/${name}?${new URLSearchParams(values)}`, asJson, within(timeout_ms));
export const readPicture = () => request("api/picture", (response) => response.blob(), within(READ_TIMEOUT_MS));
export const readFile = (path) => request(path, asFile, within(REPORT_TIMEOUT_MS));

let clockOffset_s;

export async function readStatus() {
  const status = await read("status");
  clockOffset_s = status.clock_s - performance.now() / 1000;
  useZone(status.utc_offset_s);
  return status;
}

/** Never ahead of the daemon's clock, since the status took time to come. */
export const daemonClock_s = () => clockOffset_s + performance.now() / 1000;

/**
 * Gives the answer, or null once the operator has been told why there is none. Aborting `control` drops it quietly.
 * `onRefusal` has, by a refusal's code, what to do in place of telling of it.
 */
export async function command(name, values = {}, control = new AbortController(), onRefusal = {}) {
  // A browser sends a request again by itself if the connection breaks before the reply.
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const headers = { "Content-Type": "application/json", "Idempotency-Key": key };
  const timer = setTimeout(() => control.abort(new Error(say("no-answer"))), COMMAND_TIMEOUT_MS);
  try {
    return await request(`api/${name}`, asJson, { method: "POST", headers, body: JSON.stringify(values), signal: control.signal });
  } catch (error) {
    if (error instanceof Refusal && onRefusal[error.code]) return onRefusal[error.code]();
    if (control.signal.reason?.name !== "AbortError") tellWhy(name, error);
    return null;
  } finally {
    clearTimeout(timer);
    document.dispatchEvent(new Event("commanded"));
  }
}

function tellWhy(name, error) {
  if (error instanceof Refusal) {
    toast(say(`failed-${name.split("/")[0]}`), error.code ? say(`refused-${error.code}`) : error.message, "failure");
  } else if (name === "start") {
    toast(say("unknown-start"), say("unknown-start-note"), "unknown");
  } else {
    toast(say("unknown"), say("unknown-note"), "unknown");
  }
}

/** Runs `work` again and again, never twice at once. Gives a function that runs it without waiting for its turn. */
export function poll(pause_ms, work, wanted = () => true) {
  let wake = () => {};
  let hurried = false;
  (async () => {
    for (;;) {
      hurried = false;
      // A failure leaves the view as it was, and the status's own poll marks the page as stale.
      if (wanted()) await work().catch(console.warn);
      if (hurried) continue;
      await new Promise((resolve) => {
        wake = resolve;
        // Pages that share an answer would fall into step, and all draw at once on the line's own PC.
        setTimeout(resolve, pause_ms * (0.7 + 0.6 * Math.random()));
      });
    }
  })();
  return () => {
    hurried = true;
    wake();
  };
}
