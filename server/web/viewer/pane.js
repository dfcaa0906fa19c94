// One view on the page: a canvas, its camera, and what the pointer does to it.

import { Camera } from "./camera.js";
import { contextOf, fit } from "./dom.js";
import { Crowd } from "./draw/bodies.js";
import { Lens } from "./draw/lens.js";
import { cheapest } from "./maths.js";
import { isLandmark, isWorld } from "./scene.js";

/** @import { Scene } from "./scene.js" */

/** How near the pointer must be to a body to mean it. */
const REACH_PX = 16;
/** A press that moves less than this is a click. */
const CLICK_PX_MAX = 4;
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
  #context;
  #draggedPx = 0;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {number} scale
   * @param {{ click: (pane: Pane) => void, press: () => void, wheel: (pane: Pane, factor: number) => void }} on
   */
  constructor(canvas, scale, on) {
    this.canvas = canvas;
    this.camera = new Camera(scale);
    this.#context = contextOf(canvas, false);
    this.lens = new Lens(this.#context, this.camera, 1);

    const track = (/** @type {PointerEvent} */ event) => {
      const [before, pressed] = [this.pointerPx, this.buttons];
      const now = { x: event.offsetX - canvas.clientWidth / 2, y: canvas.clientHeight / 2 - event.offsetY };
      [this.pointerPx, this.buttons] = [now, event.buttons];
      if (pressed !== event.buttons) on.press();
      if (!before || !pressed || this.isCockpit) return;
      this.#draggedPx += Math.hypot(now.x - before.x, now.y - before.y);
      if (this.#draggedPx > CLICK_PX_MAX) this.camera.pan(before.x - now.x, before.y - now.y);
    };
    canvas.addEventListener("pointermove", track);
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#draggedPx = 0;
      track(event);
    });
    canvas.addEventListener("pointerup", (event) => {
      track(event);
      if (!this.isCockpit && this.#draggedPx <= CLICK_PX_MAX) on.click(this);
    });
    canvas.addEventListener("pointerleave", () => ([this.pointerPx, this.buttons] = [null, 0]));
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    const zoom = (/** @type {WheelEvent} */ event) => {
      event.preventDefault();
      const movedPx = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PX);
      on.wheel(this, Math.exp(-movedPx * ZOOM_PER_WHEEL_PX));
    };
    canvas.addEventListener("wheel", zoom, { passive: false });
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
    const actor = cheapest(scene.actors.values(), (actor) => {
      const { place, radiusM } = actor.body;
      const [offPx, radiusPx] = [Math.hypot(lens.x(place) - x, lens.y(place) - y), radiusM * lens.scale];
      if (offPx > radiusPx + REACH_PX || (lens.presence(radiusM) === 0 && !isWorld(actor))) return Infinity;
      // Of several landmarks on one pixel, the largest is the one that is seen.
      return Math.min(offPx, 2 * REACH_PX) - (isLandmark(actor) ? REACH_PX / 2 + Math.log10(radiusM) : 0);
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
