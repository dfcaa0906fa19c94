// The world as it is to be drawn.

import { radians } from "./motion.js";
import { Place } from "./place.js";
import { boundingRadiusM } from "./shape.js";

/** @import { Handling } from "./motion.js" */
/** @import { ReplicaBody, Replica, StampedMotion } from "./replica.js" */

/** A correction shrinks to a third in this much game time. */
const EASE_S = 0.08;
/** A larger one is a teleport, and is shown as one. */
const EASED_M_MAX = 100;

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
 * @property {Swarm[]} swarms
 */

/** A body in a frame. It is the same object in every frame while it stays in view and keeps its shape. */
export class Body {
  /** Of its centre of mass. Each frame moves it, so keep `place.moved()` to remember where it was. */
  place = new Place();
  vxMS = 0;
  vyMS = 0;
  angleRad = 0;
  spinRadS = 0;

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
    /** @type {Readonly<Record<string, unknown>>} Those that the game shows this player, by name. */
    this.components = values;
  }
}

/** A motion in plain numbers, which can be put at any instant without a `bigint`. */
class LinearPath {
  /** @param {StampedMotion} stamped */
  constructor(stamped) {
    this.stamped = stamped;
    this.place = Place.at(stamped.motion.xMm, stamped.motion.yMm);
    this.angleRad = radians(stamped.motion.angle);
  }
}

/** A body, the path that it is on, and how far from that it is shown. */
class Track {
  errorXM = 0;
  errorYM = 0;
  errorRad = 0;
  /** The last `#syncTracks` that found it in view: the mark of a mark and sweep. */
  generation = 0;

  /** @param {ReplicaBody} known */
  constructor(known) {
    this.known = known;
    this.body = new Body(known);
    this.line = new LinearPath(known.newest);
  }

  /**
   * Goes on with the same body from another entry, such as a new node's, unless that looks different.
   *
   * @param {ReplicaBody} known
   */
  adopt(known) {
    if (known === this.known) return true;
    if (looksOf(known) !== looksOf(this.known)) return false;
    [this.known, this.body.components] = [known, known.values];
    return true;
  }

  /**
   * Takes a new path, and notes how far from it the body was last shown.
   *
   * @param {StampedMotion} stamped
   * @param {number} shownTicks
   * @param {number} rate
   */
  switchTo(stamped, shownTicks, rate) {
    const [{ body }, { motion }] = [this, stamped];
    const line = (this.line = new LinearPath(stamped));
    const ageS = (shownTicks - stamped.tick) / rate;
    const xM = body.place.xFrom(line.place) - (motion.vxMmS / 1000) * ageS;
    const yM = body.place.yFrom(line.place) - (motion.vyMmS / 1000) * ageS;
    const turnRad = wrap(body.angleRad - line.angleRad - motion.spinRadS * ageS);
    [this.errorXM, this.errorYM, this.errorRad] = Math.hypot(xM, yM) <= EASED_M_MAX ? [xM, yM, turnRad] : [0, 0, 0];
  }

  /**
   * @param {number} timeTicks
   * @param {number} rate
   * @param {number} kept The share of the error that is left.
   */
  show(timeTicks, rate, kept) {
    const { body, line } = this;
    const { motion, tick } = line.stamped;
    const ageS = (timeTicks - tick) / rate;
    this.errorXM *= kept;
    this.errorYM *= kept;
    this.errorRad *= kept;
    body.vxMS = motion.vxMmS / 1000;
    body.vyMS = motion.vyMmS / 1000;
    body.spinRadS = motion.spinRadS;
    body.place.set(line.place, body.vxMS * ageS + this.errorXM, body.vyMS * ageS + this.errorYM);
    body.angleRad = wrap(line.angleRad + motion.spinRadS * ageS + this.errorRad);
  }
}

/** @param {ReplicaBody} known */
function looksOf({ entry }) {
  return JSON.stringify([entry.name, entry.parts, entry.centreOfMassM, entry.gravityM3S2]);
}

/** @param {number} angleRad */
function wrap(angleRad) {
  return angleRad - Math.round(angleRad / (2 * Math.PI)) * 2 * Math.PI;
}

/**
 * The straight piece of a forecast that holds an instant, with the spin of that tick.
 *
 * @param {StampedMotion[]} path
 * @param {number} timeTicks
 * @returns {StampedMotion | undefined}
 */
function pieceOf(path, timeTicks) {
  const at = Math.min(Math.max(Math.floor(timeTicks) - (path[0]?.tick ?? 0), 0), path.length - 1);
  const [from, to] = [path[at], path[at + 1]];
  return from && to ? { tick: from.tick, motion: { ...from.motion, spinRadS: to.motion.spinRadS } } : from;
}

/** Remembers the last frame, so that the next starts from what the player saw. */
export class Smoother {
  /** Whether bodies may have come or gone since the last frame. */
  isStale = true;
  /** @type {Map<bigint, Track>} */
  #tracks = new Map();
  /** @type {Map<bigint, Body>} */
  #bodies = new Map();
  #generation = 0;
  /** @type {number | null} */
  #timeTicks = null;

  /**
   * @param {Replica} replica
   * @param {Iterable<ReplicaBody>} inView Its bodies, and after a handoff those that it has yet to get.
   * @param {StampedMotion[]} shipPath
   * @param {number} timeTicks
   * @returns {Frame}
   */
  frame(replica, inView, shipPath, timeTicks) {
    const { rate, ship } = replica;
    const shownTicks = this.#timeTicks ?? timeTicks;
    const kept = Math.exp(-Math.abs(timeTicks - shownTicks) / rate / EASE_S);
    const knownShip = ship && replica.bodies.get(ship.id);
    this.#timeTicks = timeTicks;
    if (this.isStale) this.#syncTracks(inView, shownTicks, rate);
    for (const track of this.#tracks.values()) {
      if (track.known === knownShip) {
        // Only a change of the forecast is an error. Its own bends are shown as they come.
        track.switchTo(pieceOf(shipPath, shownTicks) ?? knownShip.newest, shownTicks, rate);
        track.line = new LinearPath(pieceOf(shipPath, timeTicks) ?? knownShip.newest);
      } else if (track.line.stamped !== track.known.newest) {
        track.switchTo(track.known.newest, shownTicks, rate);
      }
      track.show(timeTicks, rate, kept);
    }
    const ageS = (timeTicks - replica.swarms.tick) / rate;
    const swarms = replica.swarms.list.map(({ motion, radiusM, bodies }) => ({
      place: Place.at(motion.xMm, motion.yMm).moved((motion.vxMmS / 1000) * ageS, (motion.vyMmS / 1000) * ageS),
      radiusM,
      bodies,
    }));
    const body = (ship && this.#bodies.get(ship.id)) ?? null;
    return { timeTicks, bodies: this.#bodies, ship: body, handling: body && (ship?.handling ?? null), swarms };
  }

  /**
   * @param {Iterable<ReplicaBody>} inView
   * @param {number} shownTicks
   * @param {number} rate
   */
  #syncTracks(inView, shownTicks, rate) {
    [this.isStale, this.#generation] = [false, this.#generation + 1];
    for (const known of inView) {
      let track = this.#tracks.get(known.entry.id);
      if (!track?.adopt(known)) {
        track = new Track(known);
        track.show(shownTicks, rate, 0);
        this.#tracks.set(known.entry.id, track);
        this.#bodies.set(known.entry.id, track.body);
      }
      track.generation = this.#generation;
    }
    for (const [id, { generation }] of this.#tracks) {
      if (generation === this.#generation) continue;
      this.#tracks.delete(id);
      this.#bodies.delete(id);
    }
  }
}
