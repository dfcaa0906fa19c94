// What a pilot is aiming for: the goal, the target, and what is within reach. The words on the page and the keys that
// they name both come from here, so the two cannot disagree.

import { dockOf, goalsOf, hasMessage, triggerOf } from "./game.js";
import { cheapest, relative } from "./maths.js";
import { driftMS, gapM } from "./measure.js";
import { isRock } from "./scene.js";
import { Voyage } from "./voyage.js";

/** @import { Body, Client, Point } from "../client/index.js" */
/** @import { Goal } from "./game.js" */
/** @import { Scene } from "./scene.js" */

/** @typedef {{ body: Body, isSlow: boolean }} Approach A body that is near enough, and whether the ship is slow enough. */

/** @type {Goal[]} */
const GOALS = ["shoot", "dock", "tow", "transfer"];
/** A station this near is the target, if nothing else is. */
const STATION_M_MAX = 1000;
/** The sample game's limits are 60 m, 40 m and 15 m/s. An offer is made a little within them, so that it still holds when the key is down. */
const DOCKING_M = 56;
const HOOKING_M = 37;
const APPROACH_M_S = 14;
/** A rock of 2^15 kg is slow to tow, and a chip is hard to see or hit, so each counts as this much further away. */
const HEAVY_LOG2 = 15;
const CHIP_M_MAX = 3;
const AWKWARD_FACTOR = 20;
/** The marked rock stays so until another is this much nearer. */
const MARKED_FACTOR = 0.6;

export class Guide {
  /** @type {bigint | null} The body that the player has chosen to measure against. */
  chosen = null;
  /** @type {Body | null} The nearest station. */
  station = null;
  /** @type {Approach | null} That station, if the ship is docked or within reach of it. */
  berth = null;
  /** @type {Approach | null} A loose rock within reach of the rope. */
  catch = null;
  /** @type {Body | null} The rock on the ship's rope. */
  towed = null;
  /** @type {{ goal: Goal, isMet: boolean }[]} Those that can be met in this universe. */
  goals = [];
  /** @type {Goal | null} The first that is not met, while the player is following them. */
  goal = null;
  /** @type {Body | null} Where that leads. */
  mark = null;
  /** @type {Voyage | null} */
  voyage = null;
  /** @type {Set<Goal>} A wide view has no rocks, so what has once been possible stays so. */
  #possible = new Set();
  #client;

  /** @param {Client} client */
  constructor(client) {
    const has = (/** @type {string} */ name) => hasMessage(client.schema, name);
    this.#client = client;
    this.canFire = triggerOf(client.schema) !== null;
    this.canDock = has("Dock") && has("Undock");
    this.canTow = has("Hook") && has("CastOff");
    this.canUse = has("Use");
  }

  /** Whether the universe has anything to tow. */
  get hasRocks() {
    return this.#possible.has("shoot");
  }

  /** Another universe may offer other goals. */
  forget() {
    this.#possible.clear();
  }

  /**
   * Looks round the ship.
   *
   * @param {Scene} scene
   * @param {boolean} followsGoals
   */
  survey(scene, followsGoals) {
    const { ship } = scene.frame;
    if (!ship) return void (this.berth = this.catch = this.towed = this.mark = this.voyage = null);
    const distanceM = (/** @type {Body} */ body) => relative(body, ship).distanceM - body.radiusM;
    const withRole = (/** @type {string} */ role) =>
      scene.landmarks.filter((it) => it.role === role).map((it) => it.body);
    const rocks = [...scene.actors.values()].filter(isRock).map(({ body }) => body);
    const loose = rocks.filter((rock) => rock.joints.length === 0);
    /** @type {(body: Body | null, reachM: number) => Approach | null} */
    const approach = (body, reachM) =>
      body && gapM(ship, body) <= reachM ? { body, isSlow: Math.hypot(...driftMS(ship, body)) <= APPROACH_M_S } : null;

    const [wasNear, dock] = [this.berth !== null, scene.actorOf(dockOf(ship))?.body];
    this.station = dock ?? cheapest(withRole("station"), distanceM);
    this.berth = this.canDock ? approach(this.station, dock ? Infinity : DOCKING_M) : null;
    // An old choice would have the pilot match the wrong speed on arrival.
    if (this.berth && !wasNear && this.chosen !== null) this.chosen = this.berth.body.id;
    this.towed = scene.actorOf(ship.joints.find(({ kind }) => this.canTow && kind === "rope")?.other)?.body ?? null;
    const nearest = cheapest(loose, (rock) => (distanceM(rock) <= HOOKING_M ? gapM(ship, rock) : Infinity));
    this.catch = this.canTow && !this.towed && !dock ? approach(nearest, HOOKING_M) : null;

    const moon = cheapest(withRole("moon"), (body) => (body.gravityM3S2 ? distanceM(body) : Infinity));
    const planet = moon && scene.sources.primaryOf(moon);
    const needs = { shoot: rocks[0], dock: this.station, tow: this.station && rocks[0], transfer: planet };
    for (const goal of GOALS) if (needs[goal]) this.#possible.add(goal);
    this.#chooseGoal(followsGoals, moon);

    const rockCost = (/** @type {Body} */ rock) =>
      Math.max(distanceM(rock), 1) *
      (rock === this.mark ? MARKED_FACTOR : 1) *
      (Number(rock.collider.massLog2) >= HEAVY_LOG2 || rock.radiusM < CHIP_M_MAX ? AWKWARD_FACTOR : 1);
    if (this.goal === "transfer") this.mark = moon;
    else if (this.goal === "dock" || (this.goal && this.towed)) this.mark = this.station;
    else this.mark = this.goal && cheapest(loose, rockCost);

    if (this.goal !== "transfer" || !moon || !planet || dock) return void (this.voyage = null);
    if (this.voyage?.moon !== moon || this.voyage.planet !== planet) this.voyage = new Voyage(moon, planet);
    this.voyage.plan(scene, ship);
  }

  /**
   * @param {boolean} followsGoals
   * @param {Body | null} moon
   */
  #chooseGoal(followsGoals, moon) {
    const [met, before] = [goalsOf(this.#client), this.goal];
    const possible = met ? GOALS.filter((goal) => this.#possible.has(goal)) : [];
    this.goals = possible.map((goal) => ({ goal, isMet: Boolean(met?.includes(goal)) }));
    this.goal = (followsGoals && this.goals.find(({ isMet }) => !isMet)?.goal) || null;
    // The key that has flown the ship to the moon then stops it there.
    if (before && met?.includes(before)) this.chosen = before === "transfer" ? (moon?.id ?? null) : null;
  }

  /**
   * What the ship's speed is measured against. A passenger has the floor for that, and no target until one is chosen.
   *
   * @param {Scene} scene
   * @returns {Body | null}
   */
  target(scene) {
    const { ship } = scene.frame;
    const chosen = scene.actorOf(this.chosen)?.body;
    if (!ship || ship.carrier) return chosen ?? null;
    const { berth, mark, station, voyage } = this;
    if (berth && dockOf(ship) !== null) return berth.body;
    const led = chosen ?? voyage?.moon ?? berth?.body ?? mark;
    if (led) return led;
    if (station && relative(station, ship).distanceM < STATION_M_MAX) return station;
    // A whole scene may drift at 30 km/s, so any body is a better measure than the origin.
    return scene.sources.primaryOf(ship) ?? station ?? cheapest(scene.bystanders(), (body) => -body.radiusM);
  }

  /**
   * The burn that puts the ship on its route, while that is what the pilot is following.
   *
   * @param {Scene} scene
   */
  burnMS(scene) {
    const [{ ship }, { voyage }] = [scene.frame, this];
    return ship && voyage && this.target(scene) === voyage.moon ? voyage.burnMS(scene, ship) : null;
  }

  /**
   * The change of velocity that matching asks for: onto the route, or else to rest against the target.
   *
   * @param {Scene} scene
   * @param {Body} ship
   * @returns {Point}
   */
  matchMS(scene, ship) {
    const [vxMS, vyMS] = driftMS(ship, this.target(scene));
    return this.burnMS(scene) ?? [-vxMS, -vyMS];
  }
}
