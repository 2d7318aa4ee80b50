// Asking the daemon. The page polls, so a browser that stalls just stops asking and nothing queues for it.

import { toast } from "./dialogs.js";
import { address } from "./dom.js";
import { say } from "./language.js";

const READ_TIMEOUT_MS = 3000;

export async function request(name, options = {}) {
  const response = await fetch(address(`api/${name}`), { signal: AbortSignal.timeout(READ_TIMEOUT_MS), ...options });
  if (response.ok) return response;
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

export const read = async (name, values = {}) => (await request(`${name}?${new URLSearchParams(values)}`)).json();

/** Gives the answer, or null once the operator has been told why there is none. */
export async function command(name, values = {}) {
  const headers = { "Content-Type": "application/json" };
  try {
    return await (await request(name, { method: "POST", headers, body: JSON.stringify(values), signal: null })).json();
  } catch (error) {
    toast(say(`failed-${name}`), error instanceof TypeError ? say("no-answer") : error.message, "failure");
    return null;
  } finally {
    document.dispatchEvent(new Event("commanded"));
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
