// What a pilot sees besides the bodies: where the ship is going, and what lies out of the picture.

import { titleOf } from "../game.js";
import { relative } from "../maths.js";
import { isCraft } from "../scene.js";
import { length } from "../units.js";
import { CARRIER_PX_MIN } from "./bodies.js";
import { drawGlow } from "./glow.js";
import { BAD, OWN, WARM, paintOf } from "./palette.js";
import { drawEmblem } from "./solid.js";

/** @import { Body, Helm } from "../../client/index.js" */
/** @import { Scene } from "../scene.js" */
/** @import { Lens } from "./lens.js" */

const POINTERS_MAX = 8;
/** Other ships are pointed out from this far. */
const RADAR_M = 1500;
/** The arrows' ring keeps this far inside the picture, clear of the gauges and their prompt. */
const RING_INSET_PX = 140;
const HURT_S = 0.5;
/** The drift's line is as long as the ship's way in this time. */
const DRIFT_S = 1;

/**
 * @param {Lens} lens
 * @param {Scene} scene
 * @param {Body | null} target
 * @param {Helm} helm Each axis is from -1 to 1.
 */
export function drawFlightAids(lens, scene, target, helm) {
  const actor = scene.actorOf(scene.frame.ship?.id);
  if (!actor) return;
  const ship = actor.body;
  const [x, y, radiusPx] = [lens.x(ship.place), lens.y(ship.place), Math.max(ship.radiusM * lens.scale, 6)];

  // Other bodies of its size fade out in a wide view.
  const isHidden = ship.carrier !== null && ship.carrier.radiusM * lens.scale < CARRIER_PX_MIN;
  if (isHidden || lens.presence(ship.radiusM) < 1) drawEmblem(lens, actor, paintOf(actor, scene));
  lens.enter(x, y, ship.angleRad, 1);
  for (let dot = 1; dot <= 5; dot++) {
    lens.circle(radiusPx + (ship.carrier ? 9 : 34) * dot, 0, 1.1);
    lens.fill(`${OWN}60`);
  }
  // Thrusters have flames of their own.
  if (scene.frame.handling && !ship.carrier && scene.frame.throttles.size === 0) {
    if (helm.forward < 0) drawGlow(lens, 1.2 * radiusPx, 0, -helm.forward * radiusPx, OWN);
    if (helm.left !== 0) drawGlow(lens, 0, -Math.sign(helm.left) * 0.7 * radiusPx, Math.abs(helm.left) * radiusPx, OWN);
  }

  const [vxMS, vyMS] = [ship.vxMS - (target?.vxMS ?? 0), ship.vyMS - (target?.vyMS ?? 0)];
  const driftPx = Math.min(Math.hypot(vxMS, vyMS) * DRIFT_S * lens.scale, 150);
  if (driftPx > 2 && !ship.carrier) {
    const clearPx = Math.min(1.8 * radiusPx, radiusPx + 24);
    const [from, to] = [clearPx, clearPx + driftPx];
    lens.enter(x, y, Math.atan2(vyMS, vxMS), 1);
    lens.line([
      [from, 0],
      [to, 0],
      [to - 5, 4],
      [to, 0],
      [to - 5, -4],
    ]);
    lens.stroke(`${WARM}a0`, 1.2);
  }

  const distanceM = (/** @type {Body} */ body) => relative(body, ship).distanceM;
  const others = scene.landmarks.filter((it) => it.body !== target && it.body !== ship);
  const near = others.filter((it) => (isCraft(it) || it.role === "station") && distanceM(it.body) < RADAR_M);
  near.sort((a, b) => distanceM(a.body) - distanceM(b.body));
  for (const it of near.slice(0, POINTERS_MAX)) drawPointer(lens, ship, it.body, `${paintOf(it, scene).edge}b0`, "");
  if (target) {
    const gap = length(Math.max(Math.round(distanceM(target) - target.radiusM), 0));
    drawPointer(lens, ship, target, WARM, `${titleOf(target)} · ${gap}`);
  }
  lens.reset();

  const hurt = 1 - (scene.nowS - actor.hitS) / HURT_S;
  if (hurt > 0) {
    const [{ context, width, height }, edgePx] = [lens, lens.radiusPx];
    const red = context.createRadialGradient(width / 2, height / 2, edgePx / 2, width / 2, height / 2, edgePx);
    red.addColorStop(0, `${BAD}00`);
    red.addColorStop(1, `${BAD}38`);
    Object.assign(context, { fillStyle: red, globalAlpha: hurt });
    context.fillRect(0, 0, width, height);
    lens.reset();
  }
}

/**
 * An arrow towards a body that is out of the picture.
 *
 * @param {Lens} lens
 * @param {Body} ship
 * @param {Body} body
 * @param {string} colour
 * @param {string} text
 */
function drawPointer(lens, ship, body, colour, text) {
  const { xM, yM, distanceM } = relative(body, ship);
  const turnRad = Math.atan2(yM, xM);
  const outPx = Math.max(Math.min(lens.width, lens.height) / 2 - RING_INSET_PX, 60);
  // A giant's middle may be far away while the ship stands on it.
  const isNear = (distanceM - body.radiusM) * lens.scale < outPx;
  if (isNear || lens.sees(lens.x(body.place), lens.y(body.place), 0)) return;
  const [x, y] = [lens.width / 2 + outPx * Math.cos(turnRad), lens.height / 2 - outPx * Math.sin(turnRad)];
  lens.enter(x, y, turnRad, 1);
  lens.line([
    [-4, 6],
    [3, 0],
    [-4, -6],
  ]);
  lens.stroke(colour, 2);
  lens.reset();
  if (text) lens.write(text, x, y - 16, colour);
}
