// The bodies that a prediction has to reckon with.

import { offsetOf, velocityOf } from "./motion.js";
import { reachM } from "./shape.js";
import { length, subtract } from "./vector.js";

/** @import { ReplicaBody } from "./replica.js" */

/** A body is nearby if the ship could come this close to it before the prediction ends. */
export const NEARBY_M = 100;
export const NEARBY_MAX = 64;

/**
 * Those of `candidates` that the ship may come near within `spanS` of `tick`, in id order.
 *
 * @param {ReplicaBody} ship
 * @param {Iterable<ReplicaBody>} candidates
 * @param {number} tick
 * @param {number} rate
 * @param {number} spanS
 */
export function nearbyOf(ship, candidates, tick, rate, spanS) {
  const sizeM = (/** @type {ReplicaBody} */ { entry }) => reachM(entry.parts) + length(entry.centreOfMassM);
  const ours = ship.at(tick, rate);
  const found = [];
  for (const known of candidates) {
    // A ship's own crew would crowd out all else.
    if (known === ship || known.entry.carrierId === ship.entry.id || !known.canBePlaced) continue;
    const theirs = known.at(tick, rate);
    const closingMS = length(subtract(velocityOf(theirs), velocityOf(ours)));
    const gapM = length(offsetOf(theirs, ours)) - sizeM(known) - sizeM(ship) - closingMS * spanS;
    if (gapM <= NEARBY_M) found.push({ known, gapM });
  }
  const nearest = found.sort((a, b) => a.gapM - b.gapM).slice(0, NEARBY_MAX);
  return nearest.map((it) => it.known).sort((a, b) => Number(a.entry.id - b.entry.id));
}
