// What a pilot sees besides the bodies: where the ship is going, and what lies out of the picture.

import { titleOf } from "../game.js";
import { clamp, relative } from "../maths.js";
import { driftMS, gapM } from "../measure.js";
import { isCraft } from "../scene.js";
import { length } from "../units.js";
import { CARRIER_PX_MIN } from "./bodies.js";
import { CHARACTER_PX } from "./captions.js";
import { drawGlow } from "./glow.js";
import { drawGoalRing } from "./marks.js";
import { BAD, GOOD, OWN, WARM, paintOf } from "./palette.js";
import { drawEmblem } from "./solid.js";

/** @import { Body, Helm, Point } from "../../client/index.js" */
/** @import { Guide } from "../guide.js" */
/** @import { Scene } from "../scene.js" */
/** @import { Lens } from "./lens.js" */

const POINTERS_MAX = 8;
/** Other ships are pointed out from this far. */
const RADAR_M = 1500;
/** The arrows' ring keeps this far inside the picture, clear of the gauges, their prompt and the goal. */
const RING_INSET_PX = 165;
const RING_SIDE_PX = 40;
/** On a phone it must keep clear of the controls too. */
const RING_PX_MIN = 85;
const PHONE_PX_MAX = 500;
/** A target that is this many times as far out as the ring may be behind a panel, and keeps its arrow. */
const HIDDEN_RINGS = 1.3;
const HURT_S = 0.5;
/** The drift's line is as long as the ship's way in this time. */
const DRIFT_S = 1;

/**
 * @param {Lens} lens
 * @param {Scene} scene
 * @param {Guide} guide
 * @param {Helm} helm Each axis is from -1 to 1.
 */
export function drawFlightAids(lens, scene, guide, helm) {
  const [target, { mark }] = [guide.target(scene), guide];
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

  const burnMS = guide.burnMS(scene);
  if (!ship.carrier) drawArrow(lens, ship, burnMS ?? driftMS(ship, target), burnMS ? GOOD : `${WARM}a0`);

  const distanceM = (/** @type {Body} */ body) => relative(body, ship).distanceM;
  const others = scene.landmarks.filter((it) => ![target, mark, ship].includes(it.body));
  const near = others.filter((it) => (isCraft(it) || it.role === "station") && distanceM(it.body) < RADAR_M);
  near.sort((a, b) => distanceM(a.body) - distanceM(b.body));
  for (const it of near.slice(0, POINTERS_MAX)) drawPointer(lens, ship, it.body, `${paintOf(it, scene).edge}b0`, "");
  for (const body of new Set([target, mark].filter((it) => it !== null))) {
    const text = `${titleOf(body)} · ${length(Math.ceil(gapM(ship, body)))}`;
    drawPointer(lens, ship, body, body === mark ? GOOD : WARM, text);
  }
  lens.reset();
  if (mark) drawGoalRing(lens, mark, scene.nowS);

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
 * A velocity, as an arrow from the ship.
 *
 * @param {Lens} lens
 * @param {Body} ship
 * @param {Point} velocityMS
 * @param {string} colour
 */
function drawArrow(lens, ship, [vxMS, vyMS], colour) {
  const lengthPx = Math.min(Math.hypot(vxMS, vyMS) * DRIFT_S * lens.scale, 150);
  if (lengthPx <= 2) return;
  const radiusPx = Math.max(ship.radiusM * lens.scale, 6);
  const from = Math.min(1.8 * radiusPx, radiusPx + 24);
  const to = from + lengthPx;
  lens.enter(lens.x(ship.place), lens.y(ship.place), Math.atan2(vyMS, vxMS), 1);
  lens.line([
    [from, 0],
    [to, 0],
    [to - 5, 4],
    [to, 0],
    [to - 5, -4],
  ]);
  lens.stroke(colour, 1.2);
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
  const roomPx = Math.min(lens.width / 2 - RING_SIDE_PX, lens.height / 2 - RING_INSET_PX);
  const outPx = lens.width < PHONE_PX_MAX ? RING_PX_MIN : Math.max(roomPx, RING_PX_MIN);
  // A giant's middle may be far away while the ship stands on it.
  const gapPx = (distanceM - body.radiusM) * lens.scale;
  const isInPicture = lens.sees(lens.x(body.place), lens.y(body.place), 0);
  if (gapPx < outPx || (isInPicture && (!text || gapPx < HIDDEN_RINGS * outPx))) return;
  const [x, y] = [lens.width / 2 + outPx * Math.cos(turnRad), lens.height / 2 - outPx * Math.sin(turnRad)];
  lens.enter(x, y, turnRad, 1);
  lens.line([
    [-4, 6],
    [3, 0],
    [-4, -6],
  ]);
  lens.stroke(colour, 2);
  lens.reset();
  const halfPx = (text.length * CHARACTER_PX) / 2;
  if (text && !isInPicture) lens.write(text, clamp(x, halfPx, lens.width - halfPx), y + (yM > 0 ? 18 : -16), colour);
}
