// One view on the page: a canvas, its camera, and what a mouse or fingers do to it.

import { Camera } from "./camera.js";
import { claimGestures, contextOf, fit } from "./dom.js";
import { Crowd } from "./draw/bodies.js";
import { Lens } from "./draw/lens.js";
import { cheapest } from "./maths.js";
import { isLandmark, isWorld } from "./scene.js";

/** @import { Scene } from "./scene.js" */

/** @typedef {{ click: (pane: Pane) => void, press: () => void, wheel: (pane: Pane, factor: number) => void }} Listeners */

/** How near the pointer must be to a body to mean it. */
const REACH_PX = 16;
/** A press that moves less than this is a click. */
const CLICK_PX_MAX = 4;
/** A finger is this much less exact than a mouse. */
const FINGER_FACTOR = 2;
const ZOOM_PER_WHEEL_PX = 0.004;
const WHEEL_LINE_PX = 33;

export class Pane {
  /** @type {{ x: number, y: number } | null} From the centre, with y up, while it is over the canvas. */
  pointerPx = null;
  /** The pointer's buttons that are down, as in a `PointerEvent`. */
  buttons = 0;
  /** Whether the pointer flies the ship, and so leaves the camera alone. */
  isCockpit = false;
  crowd = new Crowd();
  /** When a finger was last on it. */
  touchedMs = 0;
  #context;
  #draggedPx = 0;
  /** @type {Map<number, { x: number, y: number }>} Where each finger is. */
  #fingers = new Map();
  /** The finger that is left after a pinch does not drag. */
  #hasPinched = false;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {number} scale
   * @param {Listeners} on
   */
  constructor(canvas, scale, on) {
    this.canvas = canvas;
    this.camera = new Camera(scale);
    this.#context = contextOf(canvas, false);
    this.lens = new Lens(this.#context, this.camera, 1);

    for (const type of /** @type {const} */ (["pointerdown", "pointermove", "pointerup", "pointercancel"])) {
      canvas.addEventListener(type, (event) => {
        if (type === "pointerdown") canvas.setPointerCapture(event.pointerId);
        if (type === "pointerdown" && this.#fingers.size === 0) this.#draggedPx = 0;
        const now = { x: event.offsetX - canvas.clientWidth / 2, y: canvas.clientHeight / 2 - event.offsetY };
        if (event.pointerType === "mouse") this.#trackMouse(event, now, on);
        else this.#trackFinger(event, now, on);
      });
    }
    canvas.addEventListener("pointerleave", () => ([this.pointerPx, this.buttons] = [null, 0]));
    claimGestures(canvas);
    const zoom = (/** @type {WheelEvent} */ event) => {
      event.preventDefault();
      const movedPx = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PX);
      on.wheel(this, Math.exp(-movedPx * ZOOM_PER_WHEEL_PX));
    };
    canvas.addEventListener("wheel", zoom, { passive: false });
  }

  /**
   * @param {PointerEvent} event
   * @param {{ x: number, y: number }} now
   * @param {Listeners} on
   */
  #trackMouse({ type, buttons }, now, on) {
    const [before, pressed] = [this.pointerPx, this.buttons];
    [this.pointerPx, this.buttons] = [now, buttons];
    if (pressed !== buttons) on.press();
    if (before && pressed) this.#drag(before, now, CLICK_PX_MAX);
    if (type === "pointerup" && !this.isCockpit && this.#draggedPx <= CLICK_PX_MAX) on.click(this);
  }

  /**
   * One finger drags or taps, and two pinch. None flies the ship.
   *
   * @param {PointerEvent} event
   * @param {{ x: number, y: number }} now
   * @param {Listeners} on
   */
  #trackFinger({ type, pointerId }, now, on) {
    const [fingers, slackPx] = [this.#fingers, FINGER_FACTOR * CLICK_PX_MAX];
    const before = fingers.get(pointerId);
    if (!before && type !== "pointerdown") return;
    const other = [...fingers].find(([id]) => id !== pointerId)?.[1];
    const middle = (/** @type {typeof now} */ it) =>
      other ? { x: (it.x + other.x) / 2, y: (it.y + other.y) / 2 } : it;
    fingers.set(pointerId, now);
    [this.pointerPx, this.touchedMs] = [middle(now), performance.now()];
    if (other) this.#draggedPx = Infinity;
    if (type === "pointermove" && before && other) {
      const spanPx = (/** @type {typeof now} */ it) => Math.max(Math.hypot(it.x - other.x, it.y - other.y), 1);
      // A pinch keeps a followed body in the middle, and moves only a camera that is already away.
      if (this.camera.isAway) this.#drag(middle(before), middle(now), slackPx);
      on.wheel(this, spanPx(now) / spanPx(before));
    } else if (type === "pointermove" && before && !this.#hasPinched) {
      this.#drag(before, now, slackPx);
    } else if (type === "pointerup" && this.#draggedPx <= slackPx) {
      on.click(this);
    }
    if (type === "pointerup" || type === "pointercancel") fingers.delete(pointerId);
    this.#hasPinched = other !== undefined || (this.#hasPinched && fingers.size > 0);
  }

  /**
   * @param {{ x: number, y: number }} from
   * @param {{ x: number, y: number }} to
   * @param {number} slackPx
   */
  #drag(from, to, slackPx) {
    this.#draggedPx += Math.hypot(to.x - from.x, to.y - from.y);
    if (this.#draggedPx > slackPx && !this.isCockpit) this.camera.pan(from.x - to.x, from.y - to.y);
  }

  /**
   * Moves the camera, and gives the lens through which to draw this frame.
   *
   * @param {Scene} scene
   * @param {number} stepS
   */
  focus(scene, stepS) {
    const density = fit(this.canvas);
    this.camera.advance(scene, stepS, this.lens.radiusPx);
    return (this.lens = new Lens(this.#context, this.camera, density));
  }

  /**
   * The body under the pointer. A small one wins over the giant behind it, and a landmark over debris.
   *
   * @param {Scene} scene
   */
  pointedAt(scene) {
    const { lens, pointerPx } = this;
    if (!pointerPx) return null;
    const [x, y] = [lens.width / 2 + pointerPx.x, lens.height / 2 - pointerPx.y];
    const reachPx = REACH_PX * (this.#fingers.size > 0 ? FINGER_FACTOR : 1);
    const actor = cheapest(scene.actors.values(), (actor) => {
      const { place, radiusM } = actor.body;
      const [offPx, radiusPx] = [Math.hypot(lens.x(place) - x, lens.y(place) - y), radiusM * lens.scale];
      if (offPx > radiusPx + reachPx || (lens.presence(radiusM) === 0 && !isWorld(actor))) return Infinity;
      // Of several landmarks on one pixel, the largest is the one that is seen.
      return Math.min(offPx, 2 * reachPx) - (isLandmark(actor) ? REACH_PX / 2 + Math.log10(radiusM) : 0);
    });
    return actor?.body ?? null;
  }

  /**
   * The landmark under the pointer, if it is so small that a zoom into that pixel would miss it.
   *
   * @param {Scene} scene
   */
  speckPointedAt(scene) {
    const actor = scene.actorOf(this.pointedAt(scene)?.id);
    return actor && isLandmark(actor) && actor.body.radiusM * this.lens.scale < REACH_PX ? actor.body : null;
  }
}
