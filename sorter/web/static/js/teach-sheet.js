// One page of look-alikes. Choose an answer, then tap pictures. A guess is never an answer until it is tapped.

import { choose } from "./dialogs.js";
import { html, redraw, setText } from "./dom.js";
import { named, number, say } from "./language.js";

const CANNOT_TELL = "?";
const LONGEST_NAME = 40;

const [brushes, groups, footer] = ["brushes", "groups", "footer"].map((id) => html("div", { id: `teach-${id}` }));
let shown = {};
let files = "";
let history = [[]]; // of the marks: an answer for each place on the page. The last is the present one
let brush = "bad";
let ownNames = []; // typed here, and not yet in the set
let tap;

const marks = () => history.at(-1);
const label = (name) => (name === CANNOT_TELL ? say("teach-cannot-tell") : named(name));
const side = (name) => (name === CANNOT_TELL ? "unsure" : shown.choices.good.includes(name) ? "good" : "bad");

function grouped(places, keyOf) {
  const found = new Map();
  for (const place of places) found.set(keyOf(place), [...(found.get(keyOf(place)) ?? []), place]);
  return found;
}

export function begin(node, send) {
  tap = send;
  node.append(brushes, groups, footer);
}

export function draw(latest = shown) {
  shown = latest;
  if (!shown.ask || !shown.choices) return;
  const now = JSON.stringify(shown.ask.map(({ file, answer }) => [file, answer]));
  if (now !== files) {
    [files, history] = [now, [shown.ask.map(({ answer }) => answer)]];
    document.querySelector("main").scrollTo(0, 0);
  }
  const names = [...new Set([...shown.choices.good, ...shown.choices.bad, ...ownNames, CANNOT_TELL])];
  if (!names.includes(brush)) brush = shown.choices.bad[0];
  redraw(brushes, [names, brush], () => [names.map(brushButton), html("button", { onclick: nameDefect }, say("teach-name"))]);
  redraw(groups, files, pictures);
  groups.querySelectorAll(".asked").forEach(showMark);
  for (const button of groups.querySelectorAll(".alike span")) setText(button, say("teach-group", { name: label(brush) }));
  const marked = marks().filter(Boolean).length;
  redraw(footer, [marked, brush, history.length, shown.can_take_back, files], () => footerButtons(marked));
}

function mark(places, name) {
  const next = shown.ask.map((_, place) => (places.includes(place) ? name : marks()[place]));
  if (next.some((each, place) => each !== marks()[place])) history.push(next);
  draw();
}

function brushButton(name) {
  const onclick = () => {
    brush = name;
    draw();
  };
  return html("button", { class: `side-${side(name)}`, "aria-pressed": name === brush, onclick }, label(name));
}

async function nameDefect() {
  const input = html("input", { id: "teach-new-name", maxlength: LONGEST_NAME, autocomplete: "off", "aria-label": say("teach-name") });
  const adding = choose(say("teach-name"), [input], [{ text: say("teach-add"), value: true, look: "primary" }]);
  input.onkeydown = (event) => event.key === "Enter" && !event.isComposing && input.nextSibling.firstChild.click();
  input.focus();
  const typed = (await adding) && input.value.trim();
  if (!typed) return;
  const known = [...shown.choices.good, ...shown.choices.bad, ...ownNames];
  brush = known.find((name) => [name, label(name)].some((each) => each.toLowerCase() === typed.toLowerCase())) ?? typed;
  ownNames = [...ownNames, brush];
  draw();
}

function pictures() {
  if (!shown.ask.length) return html("p", { class: "empty" }, say("teach-nothing-left"));
  const byGroup = grouped(shown.ask.keys(), (place) => shown.ask[place].group);
  const group = (places) => {
    const { guess } = shown.ask[places[0]];
    const heading = html("small", {}, guess === null ? say("teach-alike") : say("teach-guess", { name: named(guess) }));
    return [html("button", { class: "alike", onclick: () => mark(places, brush) }, heading, html("span")), places.map(tile)];
  };
  return [...byGroup.values()].flatMap(group);
}

function tile(place) {
  const { file, picture } = shown.ask[place];
  const attributes = { class: "asked", "data-place": place, title: file, onclick: () => mark([place], brush) };
  return html("button", attributes, html("img", { src: picture ?? undefined, alt: "" }), html("span", { class: "clip" }));
}

function showMark(node) {
  const name = marks()[node.dataset.place];
  node.className = name ? `asked answered side-${side(name)}` : "asked";
  setText(node.lastChild, name ? label(name) : "");
}

function footerButtons(marked) {
  const unmarked = [...shown.ask.keys()].filter((place) => !marks()[place]);
  const onlyIf = (possible) => (possible ? undefined : "");
  const rest = (name) => {
    const text = marked ? say("teach-rest", { name: label(name) }) : say("teach-page", { name: label(name) });
    return html("button", { class: `side-${side(name)}`, disabled: onlyIf(unmarked.length), onclick: () => mark(unmarked, name) }, text);
  };
  const next = say("teach-next", { marked: number(marked), count: number(shown.ask.length) });
  return [
    html("button", { disabled: onlyIf(history.length > 1 || shown.can_take_back), onclick: takeBack }, say("teach-take-back")),
    [...new Set([brush, shown.choices.good[0]])].map(rest),
    html("button", { id: "teach-next", class: "primary", disabled: onlyIf(marked), onclick: send }, next),
  ];
}

/** The last tap on this page, or else the page before. */
function takeBack() {
  if (history.length === 1) return tap("take_back");
  history.pop();
  draw();
}

function send() {
  const places = [...shown.ask.keys()].filter((place) => marks()[place]);
  const answers = Object.fromEntries(grouped(places, (place) => marks()[place]));
  return tap("answer", { answers, only_checks: Boolean(shown.only_checks) });
}
