// Keeps the predicted ship out of solid things, by conservative advancement. It slides along them, and the server says
// how it really bounces.

import { meets } from "./appearance.js";
import { offsetOf, plusRounded, radians, velocityOf } from "./motion.js";
import { Outline } from "./outline.js";
import {
  add,
  direction,
  dot,
  length,
  limit,
  perpendicular,
  rotate,
  scale,
  slide,
  subtract,
  unrotate,
} from "./vector.js";

/** @import { Body } from "./body.js" */
/** @import { Entry } from "./decode.js" */
/** @import { Motion } from "./motion.js" */
/** @import { ReplicaBody } from "./replica.js" */
/** @import { Point } from "./shape.js" */

/** The server lets bodies sink in by about this much. */
const SKIN_M = 0.02;
/** If the server has the ship deeper in a body than this, the two do not meet after all. */
const BURIED_M = 0.5;
/** Near a surface the ship advances by this much at a time. */
const STEP_M = 0.05;
const STEPS_MAX = 64;
const IMMOVABLE = 127;

/** One body that stops the ship. Offsets are of the ship's centre of mass from its own, along the world's axes. */
class Solid {
  #outline;
  #shipOutline;
  #shipCentreM;
  /** How deep the ship may be in it. */
  depthM = SKIN_M;

  /**
   * @param {ReplicaBody} known
   * @param {Entry} ship
   */
  constructor(known, ship) {
    this.known = known;
    this.#outline = Outline.of(known.entry, ship.collider.ignores);
    this.#shipOutline = Outline.of(ship, known.entry.collider.ignores);
    this.#shipCentreM = ship.centreOfMassM;
  }

  /**
   * @param {Point} offsetM
   * @param {[Point, Point]} axes Its own x axis, and the ship's.
   * @param {number} rangeM
   */
  clearance(offsetM, [ours, theirs], rangeM) {
    const armM = unrotate(ours, subtract(offsetM, rotate(theirs, this.#shipCentreM)));
    const originM = add(armM, this.known.entry.centreOfMassM);
    const found = this.#outline.nearestTo(this.#shipOutline, originM, unrotate(ours, theirs), rangeM);
    return found && { distanceM: found.distanceM, normal: rotate(ours, found.normal) };
  }

  /**
   * What it adds to the position and the velocity of a ship that goes from one offset to another.
   *
   * @param {Point} startM
   * @param {Point} endM
   * @param {[Point, Point]} axes
   * @param {Point} approachMS The ship's velocity against the surface.
   */
  deflect(startM, endM, axes, approachMS) {
    let [placeM, restM, velocityMS] = [startM, subtract(endM, startM), approachMS];
    for (let step = 0; step < STEPS_MAX; step++) {
      const found = this.clearance(placeM, axes, length(restM));
      if (!found) break;
      const excessM = -found.distanceM - this.depthM;
      if (excessM > 1e-4) {
        placeM = add(placeM, scale(found.normal, excessM));
        [restM, velocityMS] = [slide(restM, found.normal), slide(velocityMS, found.normal)];
      } else if (dot(restM, restM) === 0) {
        break;
      } else {
        const stepM = limit(restM, Math.max(found.distanceM, STEP_M));
        [placeM, restM] = [add(placeM, stepM), subtract(restM, stepM)];
      }
    }
    return { shiftM: subtract(add(placeM, restM), endM), gainMS: subtract(velocityMS, approachMS) };
  }
}

/** @type {(one: Motion, other: Motion) => [Point, Point]} */
const axesOf = (one, other) => [direction(radians(one.angle)), direction(radians(other.angle))];

/** The bodies that the ship cannot simply push aside, or pass through. There are none for a passenger. */
export class Solids {
  /** @type {Solid[]} */
  #all = [];
  #rate;

  /**
   * @param {ReplicaBody} ship
   * @param {bigint | null} parent
   * @param {ReplicaBody[]} nearby
   * @param {number} tick The newest at which the server vouches for the ship.
   * @param {number} rate
   */
  constructor(ship, parent, nearby, tick, rate) {
    this.#rate = rate;
    const { collider, carrierId, joints } = ship.entry;
    // The server's ship goes through all of them if nothing moves it.
    if (carrierId !== null || collider.massLog2 === IMMOVABLE) return;
    const ours = ship.at(tick, rate);
    for (const known of nearby) {
      const { entry } = known;
      const isHeavy =
        meets(entry.collider, collider) && Number(entry.collider.massLog2) >= Number(collider.massLog2) - 1;
      const isSpared = entry.carrierId !== null || entry.id === parent || joints.some((it) => it.other === entry.id);
      if (!isHeavy || isSpared) continue;
      const [solid, theirs] = [new Solid(known, ship.entry), known.at(tick, rate)];
      const now = solid.clearance(offsetOf(ours, theirs), axesOf(theirs, ours), 0);
      solid.depthM = Math.max(-(now?.distanceM ?? 0), SKIN_M);
      if (solid.depthM <= BURIED_M) this.#all.push(solid);
    }
  }

  /**
   * Where the ship gets to on its way from its motion at `tick` to the next.
   *
   * @param {Motion} from
   * @param {Motion} to
   * @param {number} tick
   */
  stop(from, to, tick) {
    return this.#all.reduce((next, solid) => {
      const [before, after] = [solid.known.at(tick, this.#rate), solid.known.at(tick + 1, this.#rate)];
      const endM = offsetOf(next, after);
      const approachMS = subtract(velocityOf(next), add(velocityOf(after), scale(perpendicular(endM), after.spinRadS)));
      const { shiftM, gainMS } = solid.deflect(offsetOf(from, before), endM, axesOf(after, next), approachMS);
      return plusRounded(next, scale(shiftM, 1000), scale(gainMS, 1000));
    }, to);
  }

  /**
   * Moves the ship as it is drawn out of the others as they are, since two bodies that glide may cut through each other.
   *
   * @param {Body} ship
   * @param {ReadonlyMap<bigint, Body>} bodies
   */
  keepClear(ship, bodies) {
    for (const solid of this.#all) {
      const body = bodies.get(solid.known.entry.id);
      if (!body) continue;
      /** @type {Point} */
      const offsetM = [ship.place.xFrom(body.place), ship.place.yFrom(body.place)];
      const { shiftM } = solid.deflect(offsetM, offsetM, [direction(body.angleRad), direction(ship.angleRad)], [0, 0]);
      ship.place.set(ship.place, ...shiftM);
    }
  }
}
