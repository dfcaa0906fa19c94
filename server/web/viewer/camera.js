// Where a view looks, and how closely.

import { Place } from "../client/index.js";
import { cheapest, clamp } from "./maths.js";

/** @import { View } from "../client/index.js" */
/** @import { Scene } from "./scene.js" */

/** From the whole universe to a grain, in pixels for each metre. */
const SCALE_MIN = 2e-14;
const SCALE_MAX = 20_000;
/** A zoom or a glide has two thirds of its way behind it after this long. */
const EASE_S = 0.13;
/** The fastest zoom, in factors of e a second, so that the eye can follow it across ten orders of size. */
const ZOOM_PER_S_MAX = 9;
/** A close view still asks for this much, so that nothing has to be fetched when it draws back a little. */
const RANGE_M_MIN = 5000;

/**
 * A camera moves with the body that it follows, however far it has been panned from it. Where everything
 * orbits at 30 km/s, there is no use in one that stands still.
 */
export class Camera {
  /** @type {"ship" | bigint} */
  following = "ship";
  centre = new Place();
  /** The velocity of its frame of reference. */
  vxMS = 0;
  vyMS = 0;
  /** The followed body's place. It coasts on while there is no such body. */
  #anchor = new Place();
  /** @type {bigint | null} */
  #anchorId = null;
  /** From there to the centre, with y up. */
  #panPx = { x: 0, y: 0 };
  /** @type {{ x: number, y: number } | null} Where that is gliding to. */
  #glidePx = null;
  /** @type {{ x: number, y: number } | null} The point that a zoom holds still, if not the followed body. */
  #pivotPx = null;
  /** The scale that it is zooming to. */
  wantedScale;

  /** @param {number} scale Pixels for each metre. */
  constructor(scale) {
    this.scale = this.wantedScale = scale;
  }

  /** Whether it has been panned away from what it follows. */
  get isAway() {
    const { x, y } = this.#glidePx ?? this.#panPx;
    return x !== 0 || y !== 0;
  }

  /** @param {Scene} scene */
  followed({ frame }) {
    return (this.following === "ship" ? frame.ship : frame.bodies.get(this.following)) ?? null;
  }

  /** @param {"ship" | bigint} following */
  follow(following, scale = this.wantedScale) {
    [this.following, this.#glidePx, this.#pivotPx] = [following, { x: 0, y: 0 }, null];
    this.wantedScale = clamp(scale, SCALE_MIN, SCALE_MAX);
  }

  /**
   * @param {number} factor
   * @param {{ x: number, y: number } | null} pointerPx From the centre. It counts once the camera is away.
   * @param {number} scaleMax
   */
  zoom(factor, pointerPx, scaleMax = SCALE_MAX) {
    this.wantedScale = clamp(this.wantedScale * factor, SCALE_MIN, Math.min(scaleMax, SCALE_MAX));
    this.#pivotPx = this.isAway ? (pointerPx ?? { x: 0, y: 0 }) : null;
    if (this.#pivotPx) this.#glidePx = null;
  }

  /**
   * @param {number} xPx
   * @param {number} yPx
   */
  pan(xPx, yPx) {
    [this.#panPx, this.#glidePx] = [{ x: this.#panPx.x + xPx, y: this.#panPx.y + yPx }, null];
  }

  /**
   * Draws back until every body that it knows of is in the picture, with the heaviest world in the middle.
   *
   * @param {Scene} scene
   * @param {number} radiusPx
   * @param {number} scaleMax
   */
  showAll(scene, radiusPx, scaleMax) {
    const middle = scene.sources.all[0]?.place ?? this.#anchor;
    let reachM = Math.hypot(this.#anchor.xFrom(middle), this.#anchor.yFrom(middle));
    for (const { place, radiusM } of scene.frame.bodies.values()) {
      reachM = Math.max(reachM, Math.hypot(place.xFrom(middle), place.yFrom(middle)) + radiusM);
    }
    this.follow(this.following, Math.min((0.85 * radiusPx) / reachM, scaleMax));
    const scale = this.wantedScale;
    this.#glidePx = { x: middle.xFrom(this.#anchor) * scale, y: middle.yFrom(this.#anchor) * scale };
  }

  /**
   * @param {Scene} scene
   * @param {number} stepS Real time since the last frame.
   * @param {number} radiusPx Half of the view's diagonal.
   */
  advance(scene, stepS, radiusPx) {
    const [body, anchor] = [this.followed(scene), this.#anchor];
    anchor.set(anchor, this.vxMS * scene.stepS, this.vyMS * scene.stepS);
    if (body) {
      if (body.id !== this.#anchorId && this.#anchorId !== null) {
        // The picture stays where it is, and then glides, from just out of sight at the most.
        const x = this.#panPx.x + anchor.xFrom(body.place) * this.scale;
        const y = this.#panPx.y + anchor.yFrom(body.place) * this.scale;
        const share = Math.min(1, (2 * radiusPx) / Math.hypot(x, y));
        [this.#panPx, this.#glidePx] = [{ x: x * share, y: y * share }, this.#glidePx ?? { x: 0, y: 0 }];
      }
      anchor.set(body.place);
      [this.#anchorId, this.vxMS, this.vyMS] = [body.id, body.vxMS, body.vyMS];
    } else {
      const blast = scene.bursts.find(({ kind, id }) => kind === "blast" && id === this.#anchorId);
      if (blast) [this.vxMS, this.vyMS] = [blast.vxMS, blast.vyMS];
    }

    const share = 1 - Math.exp(-stepS / EASE_S);
    const stride = ZOOM_PER_S_MAX * stepS;
    const ratio = Math.exp(clamp(Math.log(this.wantedScale / this.scale) * share, -stride, stride));
    this.scale *= ratio;
    for (const axis of /** @type {const} */ (["x", "y"])) {
      if (this.#glidePx) this.#panPx[axis] += (this.#glidePx[axis] - this.#panPx[axis]) * share;
      else if (this.#pivotPx)
        this.#panPx[axis] = (this.#panPx[axis] + this.#pivotPx[axis]) * ratio - this.#pivotPx[axis];
    }
    this.centre.set(anchor, this.#panPx.x / this.scale, this.#panPx.y / this.scale);
  }

  /** @param {Place} place */
  distanceM(place) {
    return Math.hypot(place.xFrom(this.centre), place.yFrom(this.centre));
  }

  /** @param {Scene} scene */
  nearest(scene) {
    return cheapest(scene.frame.bodies.values(), (body) => this.distanceM(body.place));
  }

  /**
   * What to ask the server for. A view cannot be set off from a body, so one that has been panned far is
   * centred on whichever body is nearest to its middle. So is one whose body has gone, which a new connection
   * could not follow.
   *
   * @param {Scene} scene
   * @param {number} radiusPx
   * @returns {View}
   */
  view(scene, radiusPx) {
    const radiusM = radiusPx / this.scale;
    const hasGone = this.following !== "ship" && !this.followed(scene);
    const nearest = hasGone || this.distanceM(this.#anchor) > radiusM / 2 ? this.nearest(scene) : null;
    const rangeM = Math.max(1.2 * radiusM + this.distanceM(nearest?.place ?? this.#anchor), RANGE_M_MIN);
    // In steps, so that a slow zoom is not a new request on every frame.
    return { centre: nearest?.id ?? this.following, rangeM: 2 ** (Math.ceil(2 * Math.log2(rangeM)) / 2) };
  }
}
