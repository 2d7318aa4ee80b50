// A double tap is one action. Its second half would land on whatever the first has brought up, so for a moment a shield
// lies where the finger was. Stop lies above it. A button with `data-repeats` may be tapped in quick succession.

import { html } from "./dom.js";

const SHIELDED_MS = 500;

const shield = html("div", { id: "shield", hidden: "", onmousedown: keepFocus });
let lifting;

function keepFocus(event) {
  event.preventDefault();
}

function raise(tap) {
  const control = tap.target.closest("button, a");
  const isByKeyboard = !tap.detail;
  if (!control || isByKeyboard || control.hasAttribute("data-repeats")) return;
  Object.assign(shield.style, { left: `${tap.clientX}px`, top: `${tap.clientY}px` });
  shield.hidden = false;
  clearTimeout(lifting);
  lifting = setTimeout(() => (shield.hidden = true), SHIELDED_MS);
}

document.body.append(shield);
addEventListener("click", raise, { capture: true });
