// From keys and the mouse to the ship's controls.

import { gaitOf } from "../client/index.js";
import { dockOf, hasMessage, triggerOf } from "./game.js";
import { cheapest, clamp, relative } from "./maths.js";

/** @import { Body, Client } from "../client/index.js" */
/** @import { Pane } from "./pane.js" */
/** @import { Scene } from "./scene.js" */

/** The spin that aiming asks for, for each radian that the nose is off. */
const AIM_GAIN_PER_S = 6;
/** The acceleration that matching asks for, for each m/s of difference. */
const MATCH_GAIN_PER_S = 3;
/** An automatic helm moves in steps, or each frame would be a new input. */
const HELM_STEPS = 16;
/** A station this near is the target, unless the player has chosen one. */
const STATION_M_MAX = 1000;
/** Docking is offered from this far outside a station. */
const DOCKING_M = 60;

export class Pilot {
  /** @type {bigint | null} The body that the player has chosen to measure against. */
  chosen = null;
  helm = { forward: 0, left: 0, turn: 0 };
  #client;
  #trigger;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
    this.#trigger = triggerOf(client.schema);
    this.canFire = this.#trigger !== null;
    this.canDock = ["Dock", "Undock"].every((name) => hasMessage(client.schema, name));
    this.canUse = hasMessage(client.schema, "Use");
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
    if (chosen || !ship || ship.carrier) return chosen ?? null;
    const station = nearestStation(scene, ship);
    if (station && relative(station, ship).distanceM < STATION_M_MAX) return station;
    // A whole scene may drift at 30 km/s, so any body is a better measure than the origin.
    return scene.sources.primaryOf(ship) ?? station ?? cheapest(scene.bystanders(), (body) => -body.radiusM);
  }

  /**
   * @param {Scene} scene
   * @param {ReadonlySet<string>} keys The codes of those that are held.
   * @param {Pane} pane
   */
  fly(scene, keys, pane) {
    const held = (/** @type {string[]} */ ...codes) => Number(pane.isCockpit && codes.some((code) => keys.has(code)));
    const buttons = pane.isCockpit ? pane.buttons : 0;
    let forward = Math.max(held("KeyW", "ArrowUp"), (buttons & 2) / 2) - held("KeyS", "ArrowDown");
    let left = held("KeyQ") - held("KeyE");
    let turn = held("KeyA", "ArrowLeft") - held("KeyD", "ArrowRight");

    const { ship } = scene.frame;
    const gait = ship?.carrier && gaitOf(ship.components);
    // A walker turns at once.
    const walking = gait && { accelerationMS2: gait.gripMS2, spinRadS: gait.spinRadS, spinChangeRadS2: Infinity };
    const handling = ship?.carrier ? walking : scene.frame.handling;
    if (ship && handling) {
      const [cos, sin] = [Math.cos(ship.angleRad), Math.sin(ship.angleRad)];
      const stepped = (/** @type {number} */ axis) => Math.round(clamp(axis, -1, 1) * HELM_STEPS) / HELM_STEPS;
      if (buttons && pane.pointerPx && turn === 0) {
        const { x, y } = pane.pointerPx;
        const offRad = Math.atan2(cos * y - sin * x, cos * x + sin * y);
        // No faster than it can stop from, so that it does not swing past.
        const stoppableRadS = 0.8 * Math.sqrt(2 * handling.spinChangeRadS2 * Math.abs(offRad)) || 0;
        turn = stepped(clamp(offRad * AIM_GAIN_PER_S, -stoppableRadS, stoppableRadS) / handling.spinRadS);
      }
      if (held("KeyX") && !ship.carrier) {
        const target = this.target(scene);
        const [vxMS, vyMS] = [(target?.vxMS ?? 0) - ship.vxMS, (target?.vyMS ?? 0) - ship.vyMS];
        const fullMS = Math.max(handling.accelerationMS2 / MATCH_GAIN_PER_S, Math.hypot(vxMS, vyMS));
        [forward, left] = [stepped((cos * vxMS + sin * vyMS) / fullMS), stepped((cos * vyMS - sin * vxMS) / fullMS)];
      }
    }
    this.helm = { forward, left, turn };
    this.#client.steer(forward, left, turn);
    if (this.#trigger) this.#client.setInput(this.#trigger(Boolean(held("Space") || buttons & 1)));
  }

  /**
   * The station that the ship is docked at, or is near enough to be offered.
   *
   * @param {Scene} scene
   */
  berth(scene) {
    const { ship } = scene.frame;
    const station = ship && this.canDock && nearestStation(scene, ship);
    if (!station) return null;
    return dockOf(ship) !== null || relative(station, ship).distanceM < station.radiusM + DOCKING_M ? station : null;
  }

  /**
   * Docks, undocks or uses. In a game that has both, docking comes first where it is offered.
   *
   * @param {Scene} scene
   */
  act(scene) {
    const { ship } = scene.frame;
    if (this.#client.status !== "playing") return;
    if (this.canUse && !this.berth(scene)) this.#client.send("Use");
    else if (ship && this.canDock) this.#client.send(dockOf(ship) === null ? "Dock" : "Undock");
  }
}

/**
 * @param {Scene} scene
 * @param {Body} ship
 */
function nearestStation(scene, ship) {
  const stations = scene.landmarks.filter((actor) => actor.role === "station");
  return cheapest(stations, ({ body }) => relative(body, ship).distanceM)?.body ?? null;
}
