// The world as it is to be drawn.

import { jointsAmong } from "./joints.js";
import { NEARBY_M, NEARBY_MAX } from "./nearby.js";
import { Place } from "./place.js";
import { Leg, Track } from "./track.js";

/** @import { Body } from "./body.js" */
/** @import { Joint } from "./joints.js" */
/** @import { Handling } from "./motion.js" */
/** @import { Prediction } from "./predict.js" */
/** @import { ReplicaBody, Replica } from "./replica.js" */

/** A correction shrinks to a third in this much game time. */
const EASE_S = 0.08;
/** The last frame gives only a rough guess of what is nearby, so twice as much is taken from it. */
const GUESS_MARGIN = 2;

/**
 * A large zone whose bodies are too small to show.
 *
 * @typedef {{ place: Place, radiusM: number, bodies: number }} Swarm
 */

/**
 * Everything in view at one instant: that at which an input made now takes effect.
 *
 * @typedef {object} Frame
 * @property {number} timeTicks The instant, in ticks and their fractions.
 * @property {ReadonlyMap<bigint, Body>} bodies By id, with the player's ship among them.
 * @property {Body | null} ship The player's, as predicted.
 * @property {Handling | null} handling How it answers the helm, if it does.
 * @property {ReadonlyMap<number, number>} throttles How far open each of its thrusters is, from 0 to 1, by part.
 * @property {() => Joint[]} joints Gives those of which both bodies are in view, in id order.
 * @property {Swarm[]} swarms
 * @property {number} gravityCutoffMS2 A source whose pull on a body is weaker than this does not pull it.
 */

/** @returns {Frame} */
export function emptyFrame() {
  const nothing = { bodies: new Map(), ship: null, handling: null, throttles: new Map(), joints: () => [], swarms: [] };
  return { timeTicks: 0, ...nothing, gravityCutoffMS2: 0 };
}

/** Remembers the last frame, so that the next starts from what the player saw. */
export class Smoother {
  /** Whether bodies may have come or gone since the last frame. */
  isStale = true;
  /** Errors glide away in game time, so in a pause they are dropped. */
  isPaused = false;
  /** @type {Map<bigint, Track>} */
  #tracks = new Map();
  /** @type {Map<bigint, Body>} */
  #bodies = new Map();
  /** @type {[passenger: Track, carrier: Track][]} */
  #riders = [];
  #generation = 0;
  #frames = 0;
  /** @type {number | null} */
  #timeTicks = null;

  /**
   * @param {Replica} replica
   * @param {Iterable<ReplicaBody>} inView Its bodies, and after a handoff those that it has yet to get.
   * @param {(candidates: (spanS: number) => ReplicaBody[]) => Prediction | null} predict
   * @param {number} timeTicks
   * @returns {Frame}
   */
  frame(replica, inView, predict, timeTicks) {
    const { rate, ship, gravityCutoffMS2 } = replica;
    const shownTicks = this.#timeTicks ?? timeTicks;
    const kept = this.isPaused ? 0 : Math.exp(-Math.abs(timeTicks - shownTicks) / rate / EASE_S);
    this.#timeTicks = timeTicks;
    if (this.isStale) this.#syncTracks(inView);
    const own = ship && this.#tracks.get(ship.id);
    const sinceS = Math.abs(timeTicks - shownTicks) / rate;
    const prediction = own && predict((spanS) => this.#guessNearby(own, spanS + sinceS));
    for (const track of this.#tracks.values()) {
      if (track.entry === track.known.entry) continue;
      track.refresh();
      this.#bodies.set(track.body.id, track.body);
    }
    // All switch before any moves, since a satellite's error is measured from where its primary was shown.
    for (const track of this.#tracks.values()) {
      const { known, leg } = track;
      if (track === own && prediction) {
        // Only a change of the prediction is an error. Its own bends are shown as they come.
        track.switchTo(Leg.within(prediction.path, shownTicks, rate), shownTicks, rate);
        track.leg = Leg.within(prediction.path, timeTicks, rate);
      } else if (leg.stamped !== known.newest || (leg.primary && leg.primary.generation !== this.#generation)) {
        const primaryId = known.newest.fall?.primary?.id;
        const primary = primaryId === undefined ? undefined : this.#tracks.get(primaryId);
        const stamped = primaryId === undefined || primary ? known.newest : known.standIn;
        if (stamped !== leg.stamped || primary !== leg.primary)
          track.switchTo(new Leg(stamped, primary), shownTicks, rate);
      }
    }
    this.#frames++;
    for (const track of this.#tracks.values()) track.show(this.#frames, timeTicks, rate, kept);
    if (own) prediction?.solids.keepClear(own.body, this.#bodies);
    for (const [passenger, carrier] of this.#riders) passenger.rideOn(carrier.body);
    const ageS = (timeTicks - replica.swarms.tick) / rate;
    const swarms = replica.swarms.list.map(({ motion, radiusM, bodies }) => ({
      place: Place.at(motion.xMm, motion.yMm).moved((motion.vxMmS / 1000) * ageS, (motion.vyMmS / 1000) * ageS),
      radiusM,
      bodies,
    }));
    const body = own?.body ?? null;
    return {
      timeTicks,
      bodies: this.#bodies,
      ship: body,
      handling: body && (ship?.handling ?? null),
      throttles: prediction?.throttles ?? new Map(),
      joints: () => jointsAmong(this.#bodies),
      swarms,
      gravityCutoffMS2,
    };
  }

  /**
   * The bodies that may be near the ship within `spanS` of the last frame. To place ten thousand exactly would take
   * longer than a frame.
   *
   * @param {Track} own
   * @param {number} spanS
   */
  #guessNearby({ body: ship, shownFrame: shipFrame }, spanS) {
    /** @type {ReplicaBody[]} */
    const unshown = [];
    const near = [];
    for (const { body, known, shownFrame } of this.#tracks.values()) {
      if (shownFrame === 0 || shipFrame === 0) {
        unshown.push(known);
      } else if (body.carrier !== ship) {
        const apartM = Math.sqrt(body.place.xFrom(ship.place) ** 2 + body.place.yFrom(ship.place) ** 2);
        const closingMS = Math.sqrt((body.vxMS - ship.vxMS) ** 2 + (body.vyMS - ship.vyMS) ** 2);
        const gapM = apartM - body.radiusM - ship.radiusM - closingMS * spanS;
        if (gapM <= GUESS_MARGIN * NEARBY_M) near.push({ known, gapM });
      }
    }
    const nearest = near.sort((a, b) => a.gapM - b.gapM).slice(0, GUESS_MARGIN * NEARBY_MAX);
    return unshown.concat(nearest.map((it) => it.known));
  }

  /** @param {Iterable<ReplicaBody>} inView */
  #syncTracks(inView) {
    [this.isStale, this.#generation] = [false, this.#generation + 1];
    const passengers = [];
    for (const known of inView) {
      let track = this.#tracks.get(known.entry.id);
      // A glide cannot go on in other coordinates.
      if (!track || track.entry.carrierId !== known.entry.carrierId) {
        track = new Track(known);
        this.#tracks.set(known.entry.id, track);
        this.#bodies.set(known.entry.id, track.body);
      }
      track.known = known;
      track.generation = this.#generation;
      if (known.entry.carrierId !== null) passengers.push({ track, carrierId: known.entry.carrierId });
    }
    this.#riders = [];
    for (const { track, carrierId } of passengers) {
      const carrier = this.#tracks.get(carrierId);
      // One whose carrier is not in view is nowhere, and is swept away.
      if (carrier?.generation === this.#generation && !carrier.local) this.#riders.push([track, carrier]);
      else track.generation = 0;
    }
    for (const [id, { generation }] of this.#tracks) {
      if (generation === this.#generation) continue;
      this.#tracks.delete(id);
      this.#bodies.delete(id);
    }
  }
}
