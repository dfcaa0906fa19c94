// The world as it is to be drawn.

import { stateOf } from "./course.js";
import { alongConic } from "./kepler.js";
import { radians } from "./motion.js";
import { Place } from "./place.js";
import { PRIMARIES_MAX } from "./replica.js";
import { boundingRadiusM, thicknessM } from "./shape.js";

/** @import { StampedCourse } from "./course.js" */
/** @import { Handling } from "./motion.js" */
/** @import { ReplicaBody, Replica } from "./replica.js" */

/** A correction shrinks to a third in this much game time. */
const EASE_S = 0.08;
/** A larger one is a teleport, and is shown as one. */
const EASED_M_MAX = 100;
/** @type {readonly undefined[]} */
const NO_PIECES = [];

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
 * @property {number} gravityCutoffMS2 A source whose pull on a body is weaker than this does not pull it.
 */

/** A body in a frame. It is the same object in every frame while it stays in view and keeps its shape. */
export class Body {
  /** Of its centre of mass. Each frame moves it, so keep `place.moved()` to remember where it was. */
  place = new Place();
  vxMS = 0;
  vyMS = 0;
  angleRad = 0;
  spinRadS = 0;
  /** The factor on the gravity that it feels. It is zero if nothing pulls it, or if it stands on the ground. */
  gravityScale = 0;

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
  }
}

/** What a course has last changed by. A frame asks for every body, so it makes no garbage. */
const change = { xM: 0.5, yM: 0.5, vxMS: 0.5, vyMS: 0.5 };

/** A course in plain numbers, which can be put at any instant without a `bigint`. */
class Leg {
  /**
   * @param {StampedCourse} stamped
   * @param {Track | undefined} primary
   */
  constructor(stamped, primary) {
    this.stamped = stamped;
    this.primary = primary;
    this.state = stateOf(stamped);
    this.gravityM3S2 = stamped.fall?.primary?.gravityM3S2 ?? 0;
    /** What its offsets are from. A satellite goes with its primary as that is shown. */
    this.origin = primary?.body.place ?? Place.at(stamped.motion.xMm, stamped.motion.yMm);
    this.angleRad = radians(stamped.motion.angle);
  }

  /**
   * Its offset from its origin, and its velocity against that. The answer holds until the next call on any leg.
   *
   * @param {number} ageS
   */
  at(ageS) {
    const { state } = this;
    alongConic(this.gravityM3S2, state, ageS, change);
    change.xM += this.primary ? state.xM : 0;
    change.yM += this.primary ? state.yM : 0;
    change.vxMS += state.vxMS;
    change.vyMS += state.vyMS;
    return change;
  }
}

/** A body, the leg that it is on, and how far from that it is shown. */
class Track {
  errorXM = 0;
  errorYM = 0;
  errorRad = 0;
  /** The last `#syncTracks` that found it in view: the mark of a mark and sweep. */
  generation = 0;
  /** The last frame that showed it, or 0. */
  shownFrame = 0;

  /** @param {ReplicaBody} known */
  constructor(known) {
    this.known = known;
    this.body = new Body(known);
    this.leg = new Leg(known.standIn, undefined);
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
   * Takes a new leg, and notes how far from it the body was last shown.
   *
   * @param {Leg} leg
   * @param {number} shownTicks
   * @param {number} rate
   */
  switchTo(leg, shownTicks, rate) {
    const [{ body, known }, { motion, tick }] = [this, leg.stamped];
    const ageS = (shownTicks - tick) / rate;
    const offset = leg.at(ageS);
    const [xM, yM] = [body.place.xFrom(leg.origin) - offset.xM, body.place.yFrom(leg.origin) - offset.yM];
    const turnRad = wrap(body.angleRad - leg.angleRad - motion.spinRadS * ageS);
    const isEased = this.shownFrame > 0 && leg.primary?.shownFrame !== 0 && Math.hypot(xM, yM) <= EASED_M_MAX;
    [this.errorXM, this.errorYM, this.errorRad] = isEased ? [xM, yM, turnRad] : [0, 0, 0];
    this.leg = leg;
    // Between two sources, the pull of both is in the course, and hides the factor.
    const primaryM3S2 = body.gravityM3S2 === null && known.primary?.entry.gravityM3S2;
    const { fall } = known.newest;
    body.gravityScale = fall?.primary && primaryM3S2 ? fall.primary.gravityM3S2 / primaryM3S2 : Number(fall !== null);
  }

  /**
   * @param {number} frame Its number.
   * @param {number} timeTicks
   * @param {number} rate
   * @param {number} kept The share of the error that is left.
   * @param {number} depth How many satellites wait for it.
   */
  show(frame, timeTicks, rate, kept, depth = 0) {
    if (this.shownFrame === frame || depth > PRIMARIES_MAX) return;
    this.shownFrame = frame;
    const { body, leg } = this;
    leg.primary?.show(frame, timeTicks, rate, kept, depth + 1);
    const { motion, tick } = leg.stamped;
    const ageS = (timeTicks - tick) / rate;
    const offset = leg.at(ageS);
    this.errorXM *= kept;
    this.errorYM *= kept;
    this.errorRad *= kept;
    body.vxMS = offset.vxMS + (leg.primary?.body.vxMS ?? 0);
    body.vyMS = offset.vyMS + (leg.primary?.body.vyMS ?? 0);
    body.spinRadS = motion.spinRadS;
    body.place.set(leg.origin, offset.xM + this.errorXM, offset.yM + this.errorYM);
    body.angleRad = wrap(leg.angleRad + motion.spinRadS * ageS + this.errorRad);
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
 * @param {StampedCourse[]} path
 * @param {number} timeTicks
 * @returns {StampedCourse | undefined}
 */
function pieceOf(path, timeTicks) {
  const at = Math.min(Math.max(Math.floor(timeTicks) - (path[0]?.tick ?? 0), 0), path.length - 1);
  const [from, to] = [path[at], path[at + 1]];
  return from && to ? { ...from, motion: { ...from.motion, spinRadS: to.motion.spinRadS } } : from;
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
  #frames = 0;
  /** @type {number | null} */
  #timeTicks = null;

  /**
   * @param {Replica} replica
   * @param {Iterable<ReplicaBody>} inView Its bodies, and after a handoff those that it has yet to get.
   * @param {StampedCourse[]} shipPath
   * @param {number} timeTicks
   * @returns {Frame}
   */
  frame(replica, inView, shipPath, timeTicks) {
    const { rate, ship, gravityCutoffMS2 } = replica;
    const shownTicks = this.#timeTicks ?? timeTicks;
    const kept = Math.exp(-Math.abs(timeTicks - shownTicks) / rate / EASE_S);
    const knownShip = ship && replica.bodies.get(ship.id);
    this.#timeTicks = timeTicks;
    if (this.isStale) this.#syncTracks(inView);
    // All switch before any moves, since a satellite's error is measured from where its primary was shown.
    for (const track of this.#tracks.values()) {
      const { known, leg } = track;
      const [shownPiece, piece] =
        known === knownShip ? [pieceOf(shipPath, shownTicks), pieceOf(shipPath, timeTicks)] : NO_PIECES;
      if (shownPiece && piece) {
        // Only a change of the forecast is an error. Its own bends are shown as they come.
        track.switchTo(new Leg(shownPiece, undefined), shownTicks, rate);
        track.leg = new Leg(piece, undefined);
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
    const ageS = (timeTicks - replica.swarms.tick) / rate;
    const swarms = replica.swarms.list.map(({ motion, radiusM, bodies }) => ({
      place: Place.at(motion.xMm, motion.yMm).moved((motion.vxMmS / 1000) * ageS, (motion.vyMmS / 1000) * ageS),
      radiusM,
      bodies,
    }));
    const body = (ship && this.#bodies.get(ship.id)) ?? null;
    return {
      timeTicks,
      bodies: this.#bodies,
      ship: body,
      handling: body && (ship?.handling ?? null),
      swarms,
      gravityCutoffMS2,
    };
  }

  /** @param {Iterable<ReplicaBody>} inView */
  #syncTracks(inView) {
    [this.isStale, this.#generation] = [false, this.#generation + 1];
    for (const known of inView) {
      let track = this.#tracks.get(known.entry.id);
      if (!track?.adopt(known)) {
        track = new Track(known);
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
