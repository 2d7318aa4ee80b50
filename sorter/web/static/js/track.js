// A slider's track. A browser's own moves as soon as it is touched, also when the finger only means to scroll.

import { html } from "./dom.js";

const THUMB_PX = 38;
const LEAST_DRAG_PX = 8;

/** Around a range input, which keeps the keyboard. A tap or a sideways drag calls `moveTo` with a stop. */
export function track(input, moveTo) {
  let down = null;
  let isDragging = false;

  function follow({ clientX }) {
    const { left, width } = input.getBoundingClientRect();
    const share = (clientX - left - THUMB_PX / 2) / (width - THUMB_PX);
    moveTo(Math.round(input.max * Math.min(Math.max(share, 0), 1)));
  }

  function onpointerdown(event) {
    if (input.disabled || event.button) return;
    [down, isDragging] = [event, false];
    event.currentTarget.setPointerCapture(event.pointerId);
  }

  function onpointermove(event) {
    if (!down) return;
    const [sideways_px, upwards_px] = [event.clientX - down.clientX, event.clientY - down.clientY].map(Math.abs);
    isDragging ||= sideways_px > Math.max(LEAST_DRAG_PX, upwards_px);
    if (isDragging) follow(event);
  }

  function onpointerup(event) {
    if (down && (isDragging || Math.abs(event.clientY - down.clientY) < 2 * LEAST_DRAG_PX)) follow(event);
    down = null;
  }

  const onpointercancel = () => (down = null); // the browser has begun to scroll
  return html("div", { class: "track", onpointerdown, onpointermove, onpointerup, onpointercancel }, input);
}
