// A player's hands, on a keyboard and mouse or on a touch screen. Both kinds have the same methods, so one test can
// play with either. Directions and places are in pixels of the page, with y down.

import { open } from "./rig.js";

const TOUCH = { hasTouch: true, isMobile: true };
/** A phone's sizes are what its browser's bars leave. */
export const SCREENS = {
  desktop: { viewport: { width: 1120, height: 630 } },
  upright: { viewport: { width: 390, height: 664 }, ...TOUCH },
  sideways: { viewport: { width: 750, height: 342 }, ...TOUCH },
};
/** How far from the ship the mouse is held. No panel that takes clicks is so near. */
const AIM_PX = 100;

class Desk {
  #page;
  #isThrusting = false;

  constructor(page) {
    this.#page = page;
  }

  down(code) {
    return this.#page.keyboard.down(code);
  }

  up(code) {
    return this.#page.keyboard.up(code);
  }

  press(code) {
    return this.#page.keyboard.press(code);
  }

  click(selector) {
    return this.#page.click(selector);
  }

  async point({ x, y }) {
    const [{ width, height }, scale] = [
      await this.#page.locator("#first-view").boundingBox(),
      AIM_PX / Math.hypot(x, y),
    ];
    await this.#page.mouse.move(width / 2 + x * scale, height / 2 + y * scale);
  }

  /** Turns to a direction and thrusts, or with none lets go. */
  async thrust(way) {
    if (way) await this.point(way);
    if (Boolean(way) !== this.#isThrusting) await this.#page.mouse[way ? "down" : "up"]({ button: "right" });
    this.#isThrusting = Boolean(way);
  }

  /** Fires in a direction, or with none stops. */
  async fire(way) {
    if (way) await this.point(way);
    await this.#page.mouse[way ? "down" : "up"]();
  }
}

class Thumbs {
  #page;
  #session;
  /** Where each finger is, by what it is doing. */
  #fingers = new Map();
  #ids = 0;

  constructor(page, session) {
    [this.#page, this.#session] = [page, session];
  }

  /** Puts a finger down or moves it, or with no place lifts it. */
  async touch(name, at) {
    const before = this.#fingers.get(name);
    if (!at && !before) return;
    if (at) this.#fingers.set(name, { x: at.x, y: at.y, id: before?.id ?? this.#ids++ });
    else this.#fingers.delete(name);
    const type = !at ? "touchEnd" : before ? "touchMove" : "touchStart";
    await this.#session.send("Input.dispatchTouchEvent", {
      type,
      touchPoints: at ? [...this.#fingers.values()] : [before],
    });
  }

  async #middleOf(selector) {
    const { x, y, width, height } = await this.#page.locator(selector).filter({ visible: true }).boundingBox();
    return { x: x + width / 2, y: y + height / 2, radius: width / 2 };
  }

  /** Holds the button that stands for a key. */
  async down(code) {
    await this.touch(code, await this.#middleOf(`[data-key="${code}"]`));
  }

  up(code) {
    return this.touch(code, null);
  }

  async press(code) {
    await this.down(code);
    await this.up(code);
  }

  click(selector) {
    return this.#page.tap(selector);
  }

  async thrust(way) {
    if (!way) return this.touch("stick", null);
    const { x, y, radius } = await this.#middleOf("#stick");
    const scale = (radius - 2) / Math.hypot(way.x, way.y);
    await this.touch("stick", { x: x + way.x * scale, y: y + way.y * scale });
  }

  /** The page does the aiming. */
  async fire(way) {
    await (way ? this.down("Space") : this.up("Space"));
  }

  async tap(at) {
    await this.touch("tap", at);
    await this.touch("tap", null);
  }

  /** Moves fingers together, each from one place to another. */
  async stroke(...strokes) {
    for (const share of [0, 0.25, 0.5, 0.75, 1]) {
      for (const [finger, [from, to]] of strokes.entries()) {
        await this.touch(finger, { x: from.x + share * (to.x - from.x), y: from.y + share * (to.y - from.y) });
      }
    }
    for (const finger of strokes.keys()) await this.touch(finger, null);
  }

  pinch(fromPx, toPx) {
    const { width, height } = this.#page.viewportSize();
    const at = (spanPx) => ({ x: width / 2 + spanPx / 2, y: height / 2 });
    return this.stroke([at(-fromPx), at(-toPx)], [at(fromPx), at(toPx)]);
  }
}

/** Opens a page on one of `SCREENS`, and gives it the `hands` that suit. */
export async function openOn(t, browser, url, screen, options = {}) {
  const page = await open(t, browser, url, { ...SCREENS[screen], ...options });
  page.hands = SCREENS[screen].hasTouch ? new Thumbs(page, await page.context().newCDPSession(page)) : new Desk(page);
  page.holding = async (code, until) => {
    await page.hands.down(code);
    await until();
    await page.hands.up(code);
  };
  return page;
}
