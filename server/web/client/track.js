// One body from frame to frame: dead reckoning, with errors decayed exponentially.

import { Body } from "./body.js";
import { stateOf } from "./course.js";
import { alongConic } from "./kepler.js";
import { clamp, offsetOf, radians, wrap } from "./motion.js";
import { Place } from "./place.js";
import { PRIMARIES_MAX } from "./replica.js";
import { direction, rotate, subtract } from "./vector.js";

/** @import { StampedCourse } from "./course.js" */
/** @import { Entry } from "./decode.js" */
/** @import { ReplicaBody } from "./replica.js" */

/** @typedef {Pick<Body, "place" | "vxMS" | "vyMS" | "angleRad" | "spinRadS">} Pose */

/** A larger correction is a teleport, and is shown as one. */
const EASED_M_MAX = 100;
const ORIGIN = new Place();

/** What a course has last changed by. A frame asks for every body, so it makes no garbage. */
const change = { xM: 0.5, yM: 0.5, vxMS: 0.5, vyMS: 0.5 };

/** A course in plain numbers, which can be put at any instant without a `bigint`. */
export class Leg {
  /** By how much its place moves faster than its velocity says, on a piece of a prediction. */
  slipXMS = 0;
  slipYMS = 0;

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
   * The straight piece of a prediction that holds an instant, with the spin of that tick.
   *
   * @param {StampedCourse[]} path
   * @param {number} timeTicks
   * @param {number} rate
   */
  static within(path, timeTicks, rate) {
    const at = clamp(Math.floor(timeTicks) - (path[0]?.tick ?? 0), 0, path.length - 1);
    const [from, to] = [/** @type {StampedCourse} */ (path[at]), path[at + 1]];
    const leg = new Leg(to ? { ...from, motion: { ...from.motion, spinRadS: to.motion.spinRadS } } : from, undefined);
    if (to && timeTicks >= from.tick) {
      // It must end where the next begins, or a ship that a wall stops would be drawn going in.
      const [xM, yM] = offsetOf(to.motion, from.motion);
      [leg.slipXMS, leg.slipYMS] = [xM * rate - leg.state.vxMS, yM * rate - leg.state.vyMS];
    }
    return leg;
  }

  /**
   * Its offset from its origin, and its velocity against that. The answer holds until the next call on any leg.
   *
   * @param {number} ageS
   */
  at(ageS) {
    const { state } = this;
    alongConic(this.gravityM3S2, state, ageS, change);
    change.xM += this.primary ? state.xM : this.slipXMS * ageS;
    change.yM += this.primary ? state.yM : this.slipYMS * ageS;
    change.vxMS += state.vxMS;
    change.vyMS += state.vyMS;
    return change;
  }
}

/** A body, the leg that it is on, and how far from that it is shown. */
export class Track {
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
    /** How it looked when `body` was last brought up to date. */
    this.entry = known.entry;
    this.body = new Body(known);
    /** @type {Pose | null} A passenger glides in its carrier's coordinates, so that it keeps its place on the floor. */
    this.local =
      known.entry.carrierId === null ? null : { place: new Place(), vxMS: 0, vyMS: 0, angleRad: 0, spinRadS: 0 };
    this.leg = new Leg(known.standIn, undefined);
  }

  /** Brings the body into line with a refit, a new centre of mass or another entry, such as a new node's. */
  refresh() {
    const { known, body: old } = this;
    const { entry } = known;
    if (!looksAlike(entry, this.entry)) {
      // The glide goes on from where the point that is now its centre of mass was shown.
      if (this.local) {
        const shiftM = rotate(direction(this.local.angleRad), subtract(entry.centreOfMassM, old.centreOfMassM));
        this.local.place.set(this.local.place, ...shiftM);
      }
      const { vxMS, vyMS, angleRad, spinRadS, gravityScale } = old;
      // The place is handed on, since its satellites' legs start from it.
      const place = old.placeOf(entry.centreOfMassM, old.place);
      this.body = Object.assign(new Body(known), { place, vxMS, vyMS, angleRad, spinRadS, gravityScale });
    }
    Object.assign(this.body, { components: known.values, collider: entry.collider, joints: entry.joints });
    this.entry = entry;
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
    const pose = this.local ?? body;
    const [xM, yM] = [pose.place.xFrom(leg.origin) - offset.xM, pose.place.yFrom(leg.origin) - offset.yM];
    const turnRad = wrap(pose.angleRad - leg.angleRad - motion.spinRadS * ageS);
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
    const { leg } = this;
    const pose = this.local ?? this.body;
    leg.primary?.show(frame, timeTicks, rate, kept, depth + 1);
    const { motion, tick } = leg.stamped;
    const ageS = (timeTicks - tick) / rate;
    const offset = leg.at(ageS);
    this.errorXM *= kept;
    this.errorYM *= kept;
    this.errorRad *= kept;
    pose.vxMS = offset.vxMS + (leg.primary?.body.vxMS ?? 0);
    pose.vyMS = offset.vyMS + (leg.primary?.body.vyMS ?? 0);
    pose.spinRadS = motion.spinRadS;
    pose.place.set(leg.origin, offset.xM + this.errorXM, offset.yM + this.errorYM);
    pose.angleRad = wrap(leg.angleRad + motion.spinRadS * ageS + this.errorRad);
  }

  /**
   * Puts a passenger on its carrier as that is drawn.
   *
   * @param {Body} carrier
   */
  rideOn(carrier) {
    if (!this.local) return;
    const [{ body }, { place, vxMS, vyMS, angleRad, spinRadS }] = [this, this.local];
    const [xM, yM] = [place.xFrom(ORIGIN), place.yFrom(ORIGIN)];
    const [walkXMS, walkYMS] = rotate(direction(carrier.angleRad), [vxMS, vyMS]);
    body.carrier = carrier;
    body.aboard = { xM, yM, vxMS, vyMS, angleRad, spinRadS };
    carrier.placeOf([xM, yM], body.place);
    body.vxMS = carrier.vxMS + walkXMS - body.place.yFrom(carrier.place) * carrier.spinRadS;
    body.vyMS = carrier.vyMS + walkYMS + body.place.xFrom(carrier.place) * carrier.spinRadS;
    body.angleRad = wrap(carrier.angleRad + angleRad);
    body.spinRadS = carrier.spinRadS + spinRadS;
  }
}

/**
 * @param {Entry} one
 * @param {Entry} other
 */
function looksAlike(one, other) {
  const looksOf = (/** @type {Entry} */ it) => JSON.stringify([it.name, it.centreOfMassM, it.gravityM3S2]);
  if (looksOf(one) !== looksOf(other) || one.parts.length !== other.parts.length) return false;
  return one.parts === other.parts || JSON.stringify(one.parts) === JSON.stringify(other.parts);
}
