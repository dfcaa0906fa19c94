// Where the player's own ship will be once the server has their inputs.

import { meets } from "./appearance.js";
import { coast, plus, positionOf, steer } from "./motion.js";
import { nearbyOf } from "./nearby.js";
import { Outline } from "./outline.js";
import { reachM } from "./shape.js";
import { Solids } from "./solids.js";
import { Propulsion, thrustersOf } from "./thrusters.js";
import { STANDING, gaitOf, walk } from "./walk.js";

/** @import { StampedCourse } from "./course.js" */
/** @import { Entry } from "./decode.js" */
/** @import { InputBuffer } from "./inputs.js" */
/** @import { Handling, Helm, Motion } from "./motion.js" */
/** @import { Replica, ReplicaBody } from "./replica.js" */
/** @import { Schema } from "./schema.js" */
/** @import { Point } from "./shape.js" */
/** @import { Deck } from "./walk.js" */

/**
 * A body as it is at one tick of a prediction. `aboard` is its motion in its carrier's coordinates.
 *
 * @typedef {Pick<Entry, "id" | "name" | "parts" | "centreOfMassM" | "gravityM3S2" | "collider" | "carrierId">
 *   & { components: Readonly<Record<string, unknown>>, motion: Motion, aboard: Motion | null }} NearbyBody
 */

/**
 * One tick of the player's own ship.
 *
 * @typedef {object} Step
 * @property {number} tick The tick at which it starts.
 * @property {number} rate Ticks a second.
 * @property {Motion} motion The ship's motion then. If it is aboard another body, that is in the other's coordinates.
 * @property {boolean} isAboard
 * @property {Helm} helm
 * @property {Handling | null} handling How the ship answers the helm, if it does.
 * @property {Readonly<Record<string, unknown>>} components The ship's, as the server last told them.
 * @property {number} massKg To a thousandth.
 * @property {number} inertiaKgM2 Likewise.
 * @property {Point} gravityMS2 The pull on it. It is zero for one that stands on the ground or is aboard another.
 * @property {() => NearbyBody[]} nearby Gives the nearest 64 bodies that it may come within 100 m of, in id order.
 * @property {() => unknown} input Gives the game's own controls, or `undefined` before any were set.
 * @property {() => Motion} standard Gives the motion one tick later under the standard helm alone: a ship flies by its
 *   handling and any thrusters, and a passenger walks.
 * @property {(next: Motion) => Motion} withGravity Adds what gravity does in this tick to the motion one tick later.
 */

/** @typedef {(step: Step) => Motion} Stepper */

/**
 * @typedef {object} Prediction
 * @property {StampedCourse[]} path The ship's motion at each tick from the newest that the server vouches for.
 * @property {Solids} solids
 * @property {Map<number, number>} throttles Those of the last tick, by part.
 */

/** Beyond this many steps the ship just coasts, so that a frame's work is bounded. */
const STEPS_MAX = 256;

/**
 * @param {ReplicaBody} known
 * @param {number} tick
 * @param {number} rate
 * @returns {NearbyBody}
 */
function seenAt(known, tick, rate) {
  const { id, name, parts, centreOfMassM, gravityM3S2, collider, carrierId } = known.entry;
  const [components, motion, aboard] = [known.values, known.at(tick, rate), known.aboardAt(tick, rate)];
  return { id, name, parts, centreOfMassM, gravityM3S2, collider, carrierId, components, motion, aboard };
}

/**
 * Gives a passenger's deck at any tick.
 *
 * @param {Entry} walker
 * @param {Entry} carrier
 * @param {ReplicaBody[]} nearby
 * @param {number} rate
 * @returns {(tick: number) => Deck}
 */
function decksOf(walker, carrier, nearby, rate) {
  const fellows = nearby.filter(
    ({ entry }) => entry.carrierId === carrier.id && meets(entry.collider, walker.collider),
  );
  return (tick) => ({
    walls: Outline.of(carrier, walker.collider.ignores),
    radiusM: reachM(walker.parts),
    others: fellows.flatMap((known) => {
      const aboard = known.aboardAt(tick, rate);
      return aboard ? { centreM: positionOf(aboard), radiusM: reachM(known.entry.parts) } : [];
    }),
  });
}

/**
 * Server reconciliation: replays the unconfirmed inputs on top of the server's newest motion. There is none with no ship.
 *
 * @param {Replica} replica
 * @param {InputBuffer} inputs
 * @param {Schema} schema
 * @param {Stepper | null} stepper
 * @param {number} untilTick
 * @param {(spanS: number) => Iterable<ReplicaBody>} candidates Gives at least the bodies that are nearby for so long.
 * @returns {Prediction | null}
 */
export function predict(replica, inputs, schema, stepper, untilTick, candidates = () => replica.bodies.values()) {
  const { ship, rate } = replica;
  const known = ship && replica.bodies.get(ship.id);
  if (!known?.canBePlaced || !ship) return null;
  const [{ entry, carrier, values: components }, { handling, massKg, inertiaKgM2 }] = [known, ship];
  const firstTick = Math.max(known.newest.tick, replica.updateTick);
  const endTick = Math.min(untilTick, firstTick + STEPS_MAX);
  const spanS = Math.max(endTick - firstTick, 0) / rate;
  const nearby = nearbyOf(known, candidates(spanS), firstTick, rate, spanS);
  const solids = new Solids(known, ship.parent, nearby, firstTick, rate);
  const deckAt = carrier && decksOf(entry, carrier.entry, nearby, rate);
  const thrusters = carrier ? null : thrustersOf(components);
  const propulsion = thrusters && new Propulsion(thrusters, entry.centreOfMassM, massKg, inertiaKgM2);
  const inputAt = (/** @type {number} */ tick) =>
    inputs.unconfirmed.findLast((it) => it.tick <= tick) ?? inputs.confirmed;

  let latest = { tick: firstTick, motion: known.aboardAt(firstTick, rate) ?? known.at(firstTick, rate), fall: null };
  const path = [latest];
  // Thrust takes the ship too little off its course in this time to change its pull.
  let unsteered = latest.motion;
  while (latest.tick < endTick) {
    const { tick, motion } = latest;
    const { helm, own } = inputAt(tick);
    const standard = () => {
      if (deckAt) return walk(motion, tick, rate, helm, gaitOf(components) ?? STANDING, deckAt(tick));
      if (!handling) return coast(motion, tick, tick + 1, rate);
      return propulsion?.steer(motion, tick, rate, helm, handling) ?? steer(motion, tick, rate, helm, handling);
    };
    const coasted = coast(unsteered, tick, tick + 1, rate);
    const fallen = carrier ? coasted : known.at(tick + 1, rate);
    const withGravity = (/** @type {Motion} */ next) =>
      plus(next, {
        xMm: fallen.xMm - coasted.xMm,
        yMm: fallen.yMm - coasted.yMm,
        vxMmS: fallen.vxMmS - coasted.vxMmS,
        vyMmS: fallen.vyMmS - coasted.vyMmS,
      });
    const next = stepper
      ? stepper({
          ...{ tick, rate, motion, helm, handling, components, massKg, inertiaKgM2, standard, withGravity },
          isAboard: carrier !== undefined,
          gravityMS2: known.gravityAt(tick, rate),
          nearby: () => nearby.map((it) => seenAt(it, tick, rate)),
          input: () => (own.length > 0 ? schema.decode(schema.description.input, own) : undefined),
        })
      : withGravity(standard());
    latest = { tick: tick + 1, motion: solids.stop(motion, next, tick), fall: null };
    unsteered = fallen;
    path.push(latest);
  }

  const { tick, motion } = path.at(-2) ?? latest;
  const shares = handling && propulsion?.throttles(motion, rate, inputAt(tick).helm, handling);
  return { path, solids, throttles: new Map(thrusters?.map(({ part }, at) => [part, shares?.[at] ?? 0])) };
}
