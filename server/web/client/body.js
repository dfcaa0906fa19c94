// A body as it is to be drawn.

import { Place } from "./place.js";
import { boundingRadiusM, thicknessM } from "./shape.js";
import { direction, rotate, subtract } from "./vector.js";

/** @import { ReplicaBody } from "./replica.js" */
/** @import { Point } from "./shape.js" */

/**
 * A passenger's motion in its carrier's coordinates, which are those of the carrier's parts.
 *
 * @typedef {{ xM: number, yM: number, vxMS: number, vyMS: number, angleRad: number, spinRadS: number }} Aboard
 */

/** A body in a frame. It is the same object in every frame while it stays in view and keeps its shape and its centre of mass. */
export class Body {
  /** Of its centre of mass. Each frame moves it, so keep `place.moved()` to remember where it was. */
  place = new Place();
  vxMS = 0;
  vyMS = 0;
  angleRad = 0;
  spinRadS = 0;
  /** The factor on the gravity that it feels. It is zero if nothing pulls it, or if it stands on the ground. */
  gravityScale = 0;
  /** @type {Body | null} The body that it is aboard, which is in the same frame. */
  carrier = null;
  /** @type {Aboard | null} */
  aboard = null;

  /** @param {ReplicaBody} known */
  constructor({ entry, values }) {
    this.id = entry.id;
    /** A player may have chosen it: show it as text, never as markup. */
    this.name = entry.name;
    /** Its outline. */
    this.parts = entry.parts;
    /** The point of the outline's coordinates that is at `place`. */
    this.centreOfMassM = entry.centreOfMassM;
    /** All of it lies within this of `place`. */
    this.radiusM = boundingRadiusM(entry.parts, entry.centreOfMassM);
    /** Its mass times the gravitational constant, if it attracts other bodies. */
    this.gravityM3S2 = entry.gravityM3S2;
    /** Within this of `place` its pull falls to zero, as in a uniform ball. */
    this.coreM = entry.gravityM3S2 === null ? 0 : thicknessM(entry.parts) / 2;
    /** @type {Readonly<Record<string, unknown>>} Those that the game shows this player, by name. */
    this.components = values;
    /** What it meets. */
    this.collider = entry.collider;
    /** Those by which it can be moved. A frame's `joints` gives their ends. */
    this.joints = entry.joints;
  }

  /**
   * Where a point of its parts' coordinates is.
   *
   * @param {Point} pointM
   * @param {Place} place It is moved there, and given back.
   */
  placeOf(pointM, place = new Place()) {
    return place.set(this.place, ...rotate(direction(this.angleRad), subtract(pointM, this.centreOfMassM)));
  }
}
