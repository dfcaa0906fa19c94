// From keys, the mouse and the stick to the ship's controls.

import { gaitOf } from "../client/index.js";
import { dockOf, triggerOf } from "./game.js";
import { clamp, ramp, relative } from "./maths.js";
import { isCraft, isRock } from "./scene.js";

/** @import { Body, Client } from "../client/index.js" */
/** @import { Guide } from "./guide.js" */
/** @import { Pane } from "./pane.js" */
/** @import { Scene } from "./scene.js" */

/**
 * @typedef {object} Hands
 * @property {Set<string>} keys The codes of those that are held. A button on a touch screen holds its key.
 * @property {{ x: number, y: number } | null} stick Within a circle of radius 1, with y up, while it is held.
 * @property {boolean} isTouch Whether the player last used a touch screen.
 */

/** The spin that aiming asks for, for each radian that the nose is off. */
const AIM_GAIN_PER_S = 6;
/** The acceleration that matching asks for, for each m/s of difference. */
const MATCH_GAIN_PER_S = 3;
/** An automatic helm moves in steps, or each frame would be a new input. */
const HELM_STEPS = 16;
/** The stick aims beyond the first of these, and thrusts beyond the second once the nose has come round. */
const STICK_AIM = 0.15;
const STICK_THRUST = 0.6;
const ALIGNED_COS = 0.85;

export class Pilot {
  helm = { forward: 0, left: 0, turn: 0 };
  #client;
  #guide;
  #trigger;

  /**
   * @param {Client} client
   * @param {Guide} guide
   */
  constructor(client, guide) {
    this.#client = client;
    this.#guide = guide;
    this.#trigger = triggerOf(client.schema);
  }

  /**
   * @param {Scene} scene
   * @param {Hands} hands
   * @param {Pane} pane
   */
  fly(scene, { keys, stick, isTouch }, pane) {
    if (this.#client.isSpectator) return;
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
      const push = stick && pane.isCockpit ? Math.hypot(stick.x, stick.y) : 0;
      const quarry = isTouch && held("Space") ? this.#quarry(scene, ship) : null;
      const aim = push > STICK_AIM ? stick : buttons ? pane.pointerPx : quarry;
      if (aim && turn === 0) {
        const offRad = Math.atan2(cos * aim.y - sin * aim.x, cos * aim.x + sin * aim.y);
        // No faster than it can stop from, so that it does not swing past.
        const stoppableRadS = 0.8 * Math.sqrt(2 * handling.spinChangeRadS2 * Math.abs(offRad)) || 0;
        turn = stepped(clamp(offRad * AIM_GAIN_PER_S, -stoppableRadS, stoppableRadS) / handling.spinRadS);
        if (Math.cos(offRad) > ALIGNED_COS) forward ||= stepped(ramp(push, STICK_THRUST, 1));
      }
      if (held("KeyX") && !ship.carrier) {
        const [vxMS, vyMS] = this.#guide.matchMS(scene, ship);
        const fullMS = Math.max(handling.accelerationMS2 / MATCH_GAIN_PER_S, Math.hypot(vxMS, vyMS));
        [forward, left] = [stepped((cos * vxMS + sin * vyMS) / fullMS), stepped((cos * vyMS - sin * vxMS) / fullMS)];
      }
    }
    this.helm = { forward, left, turn };
    this.#client.steer(forward, left, turn);
    if (this.#trigger) this.#client.setInput(this.#trigger(Boolean(held("Space") || buttons & 1)));
  }

  /**
   * The way to what is there to be shot. A thumb cannot aim as finely as a mouse, so the fire button turns to it.
   *
   * @param {Scene} scene
   * @param {Body} ship
   */
  #quarry(scene, ship) {
    const actors = [this.#guide.target(scene), this.#guide.mark].map((body) => scene.actorOf(body?.id));
    const actor = actors.find((it) => it && (isCraft(it) || isRock(it)));
    const seen = actor && relative(actor.body, ship);
    return seen ? { x: seen.xM, y: seen.yM } : null;
  }

  /**
   * Docks, undocks or uses. In a game that has both, docking comes first where it is offered.
   *
   * @param {Scene} scene
   */
  act({ frame: { ship } }) {
    const { berth, station, canDock, canUse } = this.#guide;
    if (canUse && !berth) this.#send("Use");
    else if (ship && canDock && station) this.#send(dockOf(ship) === null ? "Dock" : "Undock");
  }

  /** Hooks a rock, or casts it off. */
  rope() {
    const { canTow, hasRocks, towed } = this.#guide;
    if (canTow && (hasRocks || towed)) this.#send(towed ? "CastOff" : "Hook");
  }

  /** @param {string} message */
  #send(message) {
    if (this.#client.status === "playing" && !this.#client.isSpectator) this.#client.send(message);
  }
}
