// Where the player's own ship will be once the server has their inputs.

import { coast, plus, steer } from "./motion.js";

/** @import { StampedCourse } from "./course.js" */
/** @import { InputBuffer } from "./inputs.js" */
/** @import { Handling, Helm, Motion } from "./motion.js" */
/** @import { Replica } from "./replica.js" */
/** @import { Schema } from "./schema.js" */

/**
 * One tick of the player's own ship.
 *
 * @typedef {object} Step
 * @property {number} tick The tick at which it starts.
 * @property {number} rate Ticks a second.
 * @property {Motion} motion The ship's motion then.
 * @property {Helm} helm
 * @property {Handling | null} handling How the ship answers the helm, if it does.
 * @property {Readonly<Record<string, unknown>>} components The ship's, as the server last told them.
 * @property {() => unknown} input Gives the game's own controls, or `undefined` before any were set.
 * @property {() => Motion} standard Gives the motion one tick later under the standard helm alone.
 * @property {(next: Motion) => Motion} withGravity Adds what gravity does in this tick to the motion one tick later.
 */

/** @typedef {(step: Step) => Motion} Stepper */

/** Beyond this many steps the ship just coasts, so that a frame's work is bounded. */
const STEPS_MAX = 256;

/**
 * Server reconciliation: replays the unconfirmed inputs on top of the server's newest motion. Gives the ship's motion
 * at each tick from the newest that the server vouches for, or none if there is no ship.
 *
 * @param {Replica} replica
 * @param {InputBuffer} inputs
 * @param {Schema} schema
 * @param {Stepper | null} stepper
 * @param {number} untilTick
 * @returns {StampedCourse[]}
 */
export function predict(replica, inputs, schema, stepper, untilTick) {
  const { ship, rate } = replica;
  const known = ship && replica.bodies.get(ship.id);
  if (!known) return [];
  const firstTick = Math.max(known.newest.tick, replica.input.tick);
  let latest = { tick: firstTick, motion: known.at(firstTick, rate), fall: null };
  const path = [latest];
  // Thrust takes the ship too little off its course in this time to change its pull.
  let unsteered = latest.motion;
  while (latest.tick < untilTick && path.length <= STEPS_MAX) {
    const [{ tick, motion }, { handling }] = [latest, ship];
    const { helm, own } = inputs.unconfirmed.findLast((input) => input.tick <= tick) ?? inputs.confirmed;
    const standard = () => (handling ? steer(motion, tick, rate, helm, handling) : coast(motion, tick, tick + 1, rate));
    const input = () => (own.length > 0 ? schema.decode(schema.description.input, own) : undefined);
    const [coasted, fallen] = [coast(unsteered, tick, tick + 1, rate), known.at(tick + 1, rate)];
    const withGravity = (/** @type {Motion} */ next) =>
      plus(next, {
        xMm: fallen.xMm - coasted.xMm,
        yMm: fallen.yMm - coasted.yMm,
        vxMmS: fallen.vxMmS - coasted.vxMmS,
        vyMmS: fallen.vyMmS - coasted.vyMmS,
      });
    const step = { tick, rate, motion, helm, handling, components: known.values, input, standard, withGravity };
    latest = { tick: tick + 1, motion: stepper ? stepper(step) : withGravity(standard()), fall: null };
    unsteered = fallen;
    path.push(latest);
  }
  return path;
}
