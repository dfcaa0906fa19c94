// The stick and the buttons of a touch screen.

import { byId, claimGestures } from "./dom.js";

/** @import { Hands } from "./pilot.js" */

/**
 * Calls `hold` with each event of the finger that is on an element, and with `null` when it has left.
 *
 * @param {HTMLElement} element
 * @param {(event: PointerEvent | null) => void} hold
 */
function track(element, hold) {
  /** @type {number | null} */
  let finger = null;
  element.addEventListener("pointerdown", (event) => {
    if (finger !== null) return;
    element.setPointerCapture((finger = event.pointerId));
    element.classList.add("is-held");
    hold(event);
  });
  element.addEventListener("pointermove", (event) => event.pointerId === finger && hold(event));
  for (const type of /** @type {const} */ (["pointerup", "pointercancel"])) {
    element.addEventListener(type, (event) => {
      if (event.pointerId !== finger) return;
      finger = null;
      element.classList.remove("is-held");
      hold(null);
    });
  }
  claimGestures(element);
}

/**
 * Each button stands for the key in its `data-key`.
 *
 * @param {Hands} hands
 * @param {{ press: (code: string) => void, release: (code: string) => void }} on
 */
export function bindTouch(hands, on) {
  const choose = (/** @type {boolean} */ isTouch) =>
    document.body.classList.toggle("is-touch", (hands.isTouch = isTouch));
  choose(matchMedia("(pointer: coarse)").matches);
  addEventListener("pointerdown", (event) => choose(event.pointerType !== "mouse"), { capture: true });
  addEventListener("keydown", (event) => event.target instanceof HTMLInputElement || choose(false));

  for (const button of document.querySelectorAll("button")) {
    const { key } = button.dataset;
    if (key) track(button, (event) => (event ? event.type === "pointerdown" && on.press(key) : on.release(key)));
  }

  const stick = byId("stick");
  track(stick, (event) => {
    const { left, top, width, height } = stick.getBoundingClientRect();
    const x = event ? (2 * (event.clientX - left)) / width - 1 : 0;
    const y = event ? 1 - (2 * (event.clientY - top)) / height : 0;
    const excess = Math.max(Math.hypot(x, y), 1);
    hands.stick = event && { x: x / excess, y: y / excess };
    byId("knob").style.translate = `${(x / excess) * (width / 2)}px ${(-y / excess) * (height / 2)}px`;
  });
}
