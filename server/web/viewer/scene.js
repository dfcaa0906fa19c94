// What the page remembers from frame to frame: who has come and gone, been hit or blown up.

import { Sources } from "../client/index.js";
import { Forecasts } from "./forecasts.js";
import { blastOf, healthOf, killOf, roleOf, titleOf } from "./game.js";
import { cheapest, relative } from "./maths.js";
import { gapM } from "./measure.js";

/** @import { Body, Frame, Place } from "../client/index.js" */
/** @import { Health, Role } from "./game.js" */

/**
 * A flash that coasts as its body did, or stays with what that crashed into.
 *
 * @typedef {object} Burst
 * @property {"hit" | "blast"} kind
 * @property {bigint} id That of the body.
 * @property {Place} place Where it was at `startS`.
 * @property {number} vxMS
 * @property {number} vyMS
 * @property {number} startS
 * @property {number} radiusM That of the body.
 * @property {Role} role
 * @property {number} seed
 */

/** @typedef {{ killer: string | null, obstacle: string | null }} Loss What is known of how a ship was destroyed. */

export const FADE_S = 0.4;
export const BURST_S = 1.4;
const BURSTS_MAX = 96;
/** The server always shows this many, and each pair of them costs a sum in every frame. */
const SOURCES_MAX = 64;
/** Another ship's thrust is not sent. It is worked out from its change of velocity over this long. */
const THRUST_SAMPLE_S = 0.2;
const FULL_THRUST_M_S2 = 18;
/** A ship that blows up this soon before it would have met a larger body has crashed. */
const CRASH_S = 0.15;

/** A body, and how it is to be shown. */
export class Actor {
  /** @type {Role} */
  role = "plain";
  /** @type {Health | null} */
  health = null;
  hitS = -Infinity;
  /** From 0 to 1, along its nose. */
  thrust = 0;
  /** @type {Path2D | null} Its outline, once it has been near enough to need one. */
  path = null;

  /**
   * @param {Body} body
   * @param {number} nowS
   */
  constructor(body, nowS) {
    this.body = body;
    this.seed = Number(BigInt.asUintN(24, body.id));
    this.cameS = nowS;
    this.seenS = nowS;
    this.sample = { atS: nowS, vxMS: body.vxMS, vyMS: body.vyMS };
  }
}

export class Scene {
  /** @type {Map<Body, Actor>} */
  actors = new Map();
  /** @type {Map<bigint, Actor>} Those that have just left the view, and coast on while they fade. */
  leavers = new Map();
  /** @type {Burst[]} */
  bursts = [];
  /** @type {Actor[]} Ships, stations and worlds. */
  landmarks = [];
  /** @type {Sources<Body>} The heaviest, in order. */
  sources = new Sources([], 0);
  forecasts = new Forecasts();
  /** Game time, and how far it has moved since the last frame. */
  nowS = 0;
  stepS = 0;
  /** @type {Loss | null} That of the player's ship, until they have another. */
  loss = null;
  /** @type {bigint | null} The ship that they last had. */
  #shipId = null;
  #frames = 0;

  /** @param {Frame} frame */
  constructor(frame) {
    this.frame = frame;
  }

  /**
   * @param {Frame} frame
   * @param {{ tickRate: number, speed: number }} clock
   * @param {unknown[]} notices
   */
  advance(frame, { tickRate, speed }, notices) {
    const nowS = frame.timeTicks / tickRate;
    [this.frame, this.stepS, this.nowS] = [frame, this.#frames++ > 0 ? nowS - this.nowS : 0, nowS];
    const hurt = this.#muster();
    // Fades go by game time, and in a pause would never end.
    if (speed === 0) {
      for (const actor of this.actors.values()) actor.cameS = -Infinity;
      this.leavers.clear();
    }
    if (frame.ship && frame.ship.id !== this.#shipId) [this.#shipId, this.loss] = [frame.ship.id, null];
    const sources = this.landmarks.map((actor) => actor.body).filter((body) => body.gravityM3S2 !== null);
    this.sources = new Sources(
      sources.sort((a, b) => Number(b.gravityM3S2) - Number(a.gravityM3S2)).slice(0, SOURCES_MAX),
      frame.gravityCutoffMS2,
    );
    for (const actor of this.landmarks) this.#sampleThrust(actor);
    for (const actor of hurt) this.#burst("hit", actor, this.#placeOfHit(actor.body));
    for (const [at, id] of notices.map(blastOf).entries()) {
      const actor = id === null ? null : (this.leavers.get(id) ?? this.actorOf(id));
      const obstacle = actor && isCraft(actor) ? this.#obstacleOf(actor.body) : null;
      if (id !== null && id === this.#shipId) {
        // Names need not be unique, so the player's own kill is known by following the blast.
        this.loss = { killer: killOf(notices[at + 1])?.killer ?? null, obstacle: obstacle && titleOf(obstacle) };
      }
      if (!actor) continue;
      this.#burst("blast", actor, actor.body.place.moved(), obstacle);
      this.leavers.delete(actor.body.id);
    }
    this.bursts = this.bursts.filter((burst) => Math.abs(nowS - burst.startS) < BURST_S).slice(-BURSTS_MAX);
  }

  /** @param {bigint | null | undefined} id */
  actorOf(id) {
    const body = id === null || id === undefined ? undefined : this.frame.bodies.get(id);
    return body && this.actors.get(body);
  }

  /** Every body but shots, passengers and the player's ship. */
  bystanders() {
    const actors = [...this.actors.values()].filter(({ body, role }) => role !== "shot" && !body.carrier);
    return actors.map(({ body }) => body).filter((body) => body !== this.frame.ship);
  }

  /** Brings the actors into line with the frame, and gives those that have lost health. */
  #muster() {
    const { frame, nowS, stepS } = this;
    /** @type {Actor[]} */
    const hurt = [];
    /** @type {Actor[]} */
    const newcomers = [];
    this.landmarks = [];
    for (const body of frame.bodies.values()) {
      let actor = this.actors.get(body);
      if (!actor) {
        actor = new Actor(body, nowS);
        actor.health = healthOf(body);
        this.actors.set(body, actor);
        newcomers.push(actor);
      }
      const health = healthOf(body);
      // A rock has no health until it is first hit.
      if (health && health.points < (actor.health ?? { points: health.max }).points) hurt.push(actor);
      actor.health = health;
      actor.role = roleOf(body, body === frame.ship);
      actor.seenS = nowS;
      if (isLandmark(actor)) this.landmarks.push(actor);
    }
    for (const [body, actor] of this.actors.size > frame.bodies.size ? this.actors : []) {
      if (frame.bodies.get(body.id) === body) continue;
      this.actors.delete(body);
      this.leavers.set(body.id, actor);
    }
    // What has only changed its shape, or come back with a new connection, does not fade.
    for (const actor of newcomers) if (this.leavers.delete(actor.body.id)) actor.cameS = -Infinity;
    for (const [id, { body, seenS }] of this.leavers) {
      // However slow this frame has been, the player's wreck is needed to say what it hit.
      const goneS = nowS - seenS - (id === this.#shipId ? stepS : 0);
      if (Math.abs(goneS) > FADE_S) this.leavers.delete(id);
      body.place.set(body.place, body.vxMS * stepS, body.vyMS * stepS);
    }
    for (const actor of hurt) actor.hitS = nowS;
    return hurt;
  }

  /** @param {Actor} actor */
  #sampleThrust(actor) {
    const { body, sample } = actor;
    const spanS = this.nowS - sample.atS;
    if (!isCraft(actor) || spanS < THRUST_SAMPLE_S) return;
    const { xMS2, yMS2 } = this.sources.pullAt(body.place);
    const [pushX, pushY] = [(body.vxMS - sample.vxMS) / spanS - xMS2, (body.vyMS - sample.vyMS) / spanS - yMS2];
    const share = (pushX * Math.cos(body.angleRad) + pushY * Math.sin(body.angleRad)) / FULL_THRUST_M_S2;
    actor.thrust = share > 0.3 && share < 4 ? Math.min(share, 1) : 0;
    actor.sample = { atS: this.nowS, vxMS: body.vxMS, vyMS: body.vyMS };
  }

  /**
   * The side from which the nearest spent shot came, or else the middle.
   *
   * @param {Body} body
   */
  #placeOfHit(body) {
    const distanceM = (/** @type {Actor} */ it) => (it.role === "shot" ? relative(it.body, body).distanceM : Infinity);
    const shot = cheapest(this.leavers.values(), distanceM);
    if (!shot) return body.place.moved();
    const { vxMS, vyMS, speedMS } = relative(shot.body, body);
    const backS = (-0.75 * body.radiusM) / (speedMS || 1);
    return body.place.moved(vxMS * backS, vyMS * backS);
  }

  /**
   * What a wreck has crashed into. Its last known velocity is from before that, and would carry it through.
   *
   * @param {Body} wreck
   */
  #obstacleOf(wreck) {
    return cheapest(this.frame.bodies.values(), (body) => {
      if (body.radiusM <= wreck.radiusM || body.collider.isTrigger) return Infinity;
      const { distanceM, speedMS } = relative(body, wreck);
      const reachM = wreck.radiusM + speedMS * CRASH_S;
      return distanceM - body.radiusM < reachM && gapM(wreck, body) < reachM ? body.radiusM : Infinity;
    });
  }

  /**
   * @param {Burst["kind"]} kind
   * @param {Actor} actor
   * @param {Place} place
   * @param {Body | null} obstacle
   */
  #burst(kind, { body, role, seed }, place, obstacle = null) {
    const [{ id, radiusM }, { vxMS, vyMS }] = [body, obstacle ?? body];
    this.bursts.push({ kind, id, place, vxMS, vyMS, radiusM, role, startS: this.nowS, seed: seed + 97 * this.#frames });
  }
}

/** @param {Actor} actor */
export function isCraft({ role }) {
  return role === "ship" || role === "drone";
}

/** @param {Actor} actor */
export function isRock({ role }) {
  return role === "rock" || role === "ice";
}

/** @param {Actor} actor */
export function isWorld({ role }) {
  return role === "planet" || role === "moon" || role === "star";
}

/** @param {Actor} actor */
export function isLandmark(actor) {
  return isCraft(actor) || isWorld(actor) || actor.role === "station" || actor.body.gravityM3S2 !== null;
}
