// Stop. It is part of the document and imports nothing, so it works whichever other file fails to load.

(() => {
  const WARN_MS = 1500;
  const RETRY_MS = 1500;
  const TRY_MS = 2 * RETRY_MS; // tries overlap, since the server cannot tell whose a closed connection was
  const NEWS_MS = 10000;
  const LOAD_MS = 5000;
  const page = document.body.dataset;
  const byId = (id) => document.getElementById(id);
  let tries = []; // the two latest since the last tap
  let timers = [];
  let warning;

  function forgetTries() {
    timers.forEach(clearTimeout);
    tries.forEach((each) => each.abort());
    [timers, tries] = [[], []];
  }

  function later(delay_ms, work) {
    timers.push(setTimeout(work, delay_ms));
  }

  function show(progress) {
    page.stop = progress;
    byId("not-stopped").hidden = progress !== "unanswered";
    byId("stop-confirmed").hidden = progress !== "confirmed";
  }

  /** An answer to an earlier tap does not count: somebody may have started the line since. */
  function tap() {
    forgetTries();
    if (page.stop !== "sent" && page.stop !== "unanswered") {
      show("sent");
      warning = setTimeout(warn, WARN_MS); // further taps do not put it off
    }
    if (!page.loaded) window.stop(); // files that hang would hold all the browser's connections
    keepTrying();
    document.dispatchEvent(new Event("stop-tapped"));
  }

  async function keepTrying() {
    const attempt = new AbortController();
    tries = [...tries.slice(-1), attempt];
    later(TRY_MS, () => attempt.abort());
    later(RETRY_MS, keepTrying);
    const isDone = await send(attempt.signal).catch(() => false);
    if (!tries.includes(attempt)) return;
    if (isDone) finish();
    else warn();
  }

  async function send(signal) {
    // Built anew, since fetch refuses an address into which a kiosk has put the password.
    const address = new URL("api/stop", location.origin + location.pathname);
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(address, { method: "POST", headers, body: "{}", priority: "high", signal });
    return response.ok && "state" in (await response.json());
  }

  function warn() {
    show("unanswered");
  }

  function finish() {
    forgetTries();
    clearTimeout(warning);
    const showsNoState = !page.loaded;
    show(page.stop === "unanswered" || showsNoState ? "confirmed" : "");
    later(NEWS_MS, () => show(""));
    document.dispatchEvent(new Event("commanded"));
  }

  function checkLoaded() {
    byId("incomplete").hidden = Boolean(page.loaded);
  }

  byId("stop").addEventListener("click", tap);
  byId("reload").addEventListener("click", () => location.reload());
  addEventListener("error", checkLoaded, { capture: true }); // of a script that does not load, or does not run
  setTimeout(checkLoaded, LOAD_MS);
})();
