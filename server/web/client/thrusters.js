// Flying by real thrusters.

import { addScaled, allocate, along } from "./allocation.js";
import { accelerate, radians, spinUnder, throttleOf } from "./motion.js";
import { cross, direction, length, rotate, scale, subtract, unit } from "./vector.js";

/** @import { Effect } from "./allocation.js" */
/** @import { Handling, Helm, Motion } from "./motion.js" */
/** @import { Point } from "./shape.js" */

/**
 * @typedef {object} Thruster
 * @property {number} part The id of the part that has it.
 * @property {Point} pointM Where it pushes, in the ship's coordinates.
 * @property {Point} forceN At full throttle, along the ship's axes.
 */

/** An error in the turn counts this many times one in the thrust, so that a lopsided ship flies straight. */
const TURN_WEIGHT = 10;
/** A balanced turn is used if it has this share of the hardest. */
const BALANCED_SHARE_MIN = 0.05;
const FORCE_N_MAX = 1e30;

/**
 * A body's thrusters, or null if it has never had any.
 *
 * @param {Readonly<Record<string, unknown>>} components
 * @returns {Thruster[] | null}
 */
export function thrustersOf(components) {
  const byPart = components["stigma-thruster"];
  if (!(byPart instanceof Map)) return null;
  return Array.from(byPart, ([part, { point_mm: pointMm, force_n: forceN }]) => ({
    part,
    pointM: [Number(pointMm[0]) / 1000, Number(pointMm[1]) / 1000],
    forceN,
  }));
}

/** What a ship's thrusters can do to it. */
export class Propulsion {
  /** @type {Effect[]} Each thruster's two accelerations, and the angular one times the radius of gyration. */
  #effects;
  #gyrationM;
  /** @type {Map<number, number>} The hardest turn each way, which every tick of a prediction may ask for. */
  #turns = new Map();

  /**
   * @param {Thruster[]} thrusters One that is not valid does nothing.
   * @param {Point} centreOfMassM
   * @param {number} massKg
   * @param {number} inertiaKgM2
   */
  constructor(thrusters, centreOfMassM, massKg, inertiaKgM2) {
    this.#gyrationM = Math.sqrt(inertiaKgM2 / massKg);
    this.#effects = thrusters.map(({ pointM, forceN }) => {
      const torqueNM = cross(subtract(pointM, centreOfMassM), forceN);
      /** @type {Effect} */
      const effect = [forceN[0] / massKg, forceN[1] / massKg, torqueNM / this.#gyrationM / massKg];
      const isSound = Number.isFinite(along(effect, effect)) && forceN.every((it) => Math.abs(it) <= FORCE_N_MAX);
      return isSound ? effect : [0, 0, 0];
    });
  }

  /**
   * A motion that is known at `tick`, one tick later under the helm alone.
   *
   * @param {Readonly<Motion>} motion
   * @param {number} tick
   * @param {number} rate
   * @param {Helm} helm
   * @param {Handling} handling
   */
  steer(motion, tick, rate, helm, handling) {
    const [xMS2, yMS2, turnMS2] = this.#effect(this.throttles(motion, rate, helm, handling));
    const wantedRadS = spinUnder(motion, rate, helm, handling);
    const spinRadS = motion.spinRadS + turnMS2 / this.#gyrationM / rate;
    // Least squares never quite gets there, and a ship that has stopped turning should cost nothing.
    const hasArrived = Math.abs(spinRadS - wantedRadS) <= 0.01 * Math.abs(motion.spinRadS - wantedRadS);
    const accelerationMS2 = rotate(direction(radians(motion.angle)), [xMS2, yMS2]);
    const nextRadS = hasArrived || !Number.isFinite(spinRadS) ? wantedRadS : spinRadS;
    return accelerate(motion, tick, rate, accelerationMS2, nextRadS);
  }

  /**
   * How far open each thruster is in that tick, from 0 to 1 and in the order given.
   *
   * @param {Readonly<Motion>} motion
   * @param {number} rate
   * @param {Helm} helm
   * @param {Handling} handling
   */
  throttles(motion, rate, helm, handling) {
    const throttle = throttleOf(helm);
    const mostMS2 = length(throttle) > 0 ? this.#mostAlong([...unit(throttle), 0]) : 0;
    const thrustMS2 = scale(throttle, Math.min(mostMS2, handling.accelerationMS2));
    const turnMS2 = (spinUnder(motion, rate, helm, handling) - motion.spinRadS) * rate * this.#gyrationM;
    const sign = Math.sign(turnMS2);
    const givenMS2 = sign && sign * Math.min(Math.abs(turnMS2), this.#mostTurn(sign));
    return allocate(this.#effects, [...thrustMS2, givenMS2], TURN_WEIGHT);
  }

  /**
   * The most that the thrusters give along a unit vector, whatever else they then do.
   *
   * @param {Effect} axis
   */
  #mostAlong(axis) {
    return this.#effects.reduce((sum, it) => sum + Math.max(along(it, axis), 0), 0);
  }

  /**
   * The hardest turn that pushes the ship nowhere. A ship that has next to none turns by its main engines, and drifts.
   *
   * @param {number} sign
   */
  #mostTurn(sign) {
    let hardest = this.#turns.get(sign);
    if (hardest === undefined) {
      const most = this.#mostAlong([0, 0, sign]);
      const balanced = this.#effect(allocate(this.#effects, [0, 0, sign * most], 1 / TURN_WEIGHT))[2] * sign;
      this.#turns.set(sign, (hardest = balanced >= BALANCED_SHARE_MIN * most ? balanced : most / 2));
    }
    return hardest;
  }

  /** @param {number[]} throttles */
  #effect(throttles) {
    return this.#effects.reduce((sum, effect, at) => addScaled(sum, effect, throttles[at] ?? 0), [0, 0, 0]);
  }
}
