// Pages of a lot's pictures, on which one taps what is not sound. Nothing here knows what the model thought.

import { command, read } from "./api.js";
import { choose, toast } from "./dialogs.js";
import { html } from "./dom.js";
import { named, number, say } from "./language.js";

const PAGE = 40;
const PAGE_TIMEOUT_MS = 30000;

const picture = (item) => html("img", { src: `data:image/png;base64,${item.png}`, alt: "" });

export class PictureGrid {
  #items = [];
  #tapped = new Map(); // by id, on pages that are not saved yet
  #skip = null; // how many newer answers there are than those shown; null on a new page
  #done = 0;
  #wanted = 0;
  #isBusy = false;

  /** `show` takes a function that builds the view, and `leave` ends it. */
  constructor(lot, answered, show, leave) {
    Object.assign(this, { lot, answered, show, leave });
  }

  check(count) {
    this.#wanted = count;
    return this.#alone(() => this.#askNew());
  }

  revise() {
    return this.#alone(() => this.#askAnswered(0));
  }

  /** A tap that comes while the sorter is still answering the last was meant for the page before. */
  async #alone(work) {
    if (this.#isBusy) return;
    this.#isBusy = true;
    document.body.ariaBusy = "true";
    try {
      await work();
    } finally {
      this.#isBusy = false;
      document.body.ariaBusy = null;
    }
  }

  async #askNew() {
    const count = Math.min(PAGE, this.#wanted - this.#done);
    const items = count > 0 ? await command("check-ask", { lot: this.lot, count }) : [];
    if (items?.length) this.#turnTo(items, null);
    else this.leave();
  }

  async #askAnswered(skip) {
    try {
      const items = await read("check-answered", { lot: this.lot, skip, count: PAGE }, PAGE_TIMEOUT_MS);
      if (items.length) this.#turnTo(items, skip);
      else toast(say("no-earlier-pictures"), "", "unknown");
    } catch (error) {
      toast(say("failed-check-ask"), error.message, "failure");
    }
  }

  #turnTo(items, skip) {
    [this.#items, this.#skip] = [items, skip];
    this.show(() => this.#build());
    document.querySelector("main").scrollTo(0, 0);
  }

  #answerOf = (item) => item.answer ?? this.#tapped.get(item.id) ?? item.sound;

  async #saveAndGoOn() {
    const ids = new Map(this.#items.map((item) => [this.#answerOf(item), []]));
    for (const item of this.#items) ids.get(this.#answerOf(item)).push(item.id);
    if (!(await command("check-answers", { lot: this.lot, ids: [...ids] }))) return;
    this.#done += this.#items.length;
    this.answered += this.#items.length;
    await this.#askNew();
  }

  async #name(item, tile) {
    const choice = (name) => ({ text: named(name), value: name, look: name === this.#answerOf(item) ? "primary" : "" });
    const answer = await choose(say("what-is-this"), [picture(item)], [...item.choices, item.sound].map(choice));
    if (answer === undefined) return;
    if (item.answer === null) this.#tapped.set(item.id, answer);
    else if (await command("check-answers", { lot: this.lot, ids: [[answer, [item.id]]] })) item.answer = answer;
    const marked = this.#tile(item);
    tile.replaceWith(marked);
    marked.focus({ preventScroll: true });
  }

  #tile(item) {
    const answer = this.#answerOf(item);
    const isMarked = answer !== item.sound;
    const tile = html(
      "button",
      { class: isMarked ? "tile marked" : "tile", "data-id": item.id, "aria-label": `${item.id}: ${named(answer)}` },
      picture(item),
      isMarked && html("span", { class: "clip" }, named(answer)),
    );
    tile.onclick = () => this.#alone(() => this.#name(item, tile));
    return tile;
  }

  #build() {
    const isNew = this.#skip === null;
    const button = (text, work, look) => html("button", { class: look, onclick: () => this.#alone(work) }, text);
    const earlier = isNew ? 0 : this.#skip + PAGE;
    const later = () => (this.#skip ? this.#askAnswered(this.#skip - PAGE) : this.#askNew());
    const [from, of] = isNew ? [this.#done, this.#wanted] : [this.answered - this.#skip - this.#items.length, this.answered];
    const place = say("pictures-place", { from: number(from + 1), to: number(from + this.#items.length), of: number(of) });
    return [
      html("h2", {}, say(isNew ? "tap-unsound" : "tap-to-change"), html("small", {}, place)),
      html("div", { id: "tiles" }, this.#items.map((item) => this.#tile(item))),
      // It follows the last picture, so that no page is passed without having been scrolled through.
      html(
        "div",
        { class: "row" },
        button(say("leave-check"), () => this.leave()),
        earlier < this.answered && button(say("earlier-page"), () => this.#askAnswered(earlier)),
        isNew ? button(say("rest-are-sound"), () => this.#saveAndGoOn(), "primary grow") : button(say("later-page"), later, "grow"),
      ),
    ];
  }
}
