// One body that is near enough to have a shape.

import { dockOf } from "../game.js";
import { TAU, scatter } from "../maths.js";
import { isCraft, isRock } from "../scene.js";
import { drawGlow } from "./glow.js";
import { GIANT_PX, PATH_RADIUS, clippedPath, enterPath, ownPath } from "./outline.js";
import { GOOD, PAINTS, WARM, paintOf } from "./palette.js";

/** @import { Body } from "../../client/index.js" */
/** @import { Actor, Scene } from "../scene.js" */
/** @import { Lens } from "./lens.js" */
/** @import { Paint } from "./palette.js" */

/** The radii from which a body is shaded, and from which it has markings. */
const SHADED_PX_MIN = 5;
const MARKED_PX_MIN = 11;
/** Ships and stations are drawn no smaller than this, as emblems. */
export const EMBLEM_PX = 5;
const FLASH_S = 0.18;
/** A shot's streak is as long as its way in this time. */
const STREAK_S = 0.03;

/**
 * The direction from which a body is lit.
 *
 * @param {Body} body
 * @param {Body | null} sun
 */
export function lightRad(body, sun) {
  return sun ? Math.atan2(sun.place.yFrom(body.place), sun.place.xFrom(body.place)) : (3 * TAU) / 8;
}

/**
 * @param {Lens} lens
 * @param {Scene} scene
 * @param {Actor} actor
 * @param {Body | null} sun
 * @param {boolean} isFlat Whether to do without shading, unless the body is large.
 */
export function drawSolid(lens, scene, actor, sun, isFlat) {
  const [{ context }, { body }, paint] = [lens, actor, paintOf(actor, scene)];
  const radiusPx = body.radiusM * lens.scale;
  if (radiusPx > GIANT_PX) {
    const path = clippedPath(lens, body);
    enterPath(lens, body);
    Object.assign(context, { fillStyle: paint.dark, strokeStyle: paint.edge, lineWidth: 2 });
    context.stroke(path);
    return context.fill(path);
  }
  if (dockOf(body) !== null) drawClamp(lens, scene, body);
  const pixel = enterPath(lens, body);
  const path = (actor.path ??= ownPath(body));
  if (radiusPx < (isFlat ? 8 : 1) * SHADED_PX_MIN) {
    context.fillStyle = paint.lit;
    return context.fill(path);
  }
  if (actor.thrust > 0) drawFlame(lens, actor, scene.nowS);
  const towardsRad = lightRad(body, sun) - body.angleRad;
  const [x, y] = [PATH_RADIUS * Math.cos(towardsRad), PATH_RADIUS * Math.sin(towardsRad)];
  const shade = context.createLinearGradient(x, y, -0.7 * x, -0.7 * y);
  shade.addColorStop(0, paint.lit);
  shade.addColorStop(1, paint.dark);
  const rim = isCraft(actor) ? paint.edge : `${paint.edge}90`;
  // The fill covers the inner half of the line, and the seams between parts with it.
  Object.assign(context, { fillStyle: shade, strokeStyle: rim, lineWidth: 2 * pixel, lineJoin: "bevel" });
  context.stroke(path);
  context.fill(path);
  if (radiusPx >= MARKED_PX_MIN) drawMarkings(lens, actor, path, pixel, scene.nowS);
  drawFlash(lens, actor, path, scene.nowS);
}

/**
 * @param {Lens} lens
 * @param {Actor} actor
 */
export function drawTrigger(lens, actor) {
  const { body } = actor;
  const path = body.radiusM * lens.scale > GIANT_PX ? clippedPath(lens, body) : (actor.path ??= ownPath(body));
  paintTrigger(lens, path, enterPath(lens, body));
}

/**
 * It is seen through and its edge is broken, since anything can pass.
 *
 * @param {Lens} lens
 * @param {Path2D} path
 * @param {number} pixel
 */
export function paintTrigger({ context }, path, pixel) {
  const { edge } = PAINTS.trigger;
  Object.assign(context, { fillStyle: `${edge}20`, strokeStyle: edge, lineWidth: 1.2 * pixel });
  context.fill(path);
  context.setLineDash([4 * pixel, 4 * pixel]);
  context.stroke(path);
  context.setLineDash([]);
}

/**
 * Whitens a body that has just been hit.
 *
 * @param {Lens} lens
 * @param {Actor} actor
 * @param {Path2D} path
 * @param {number} nowS
 */
export function drawFlash({ context }, { hitS }, path, nowS) {
  const flash = 1 - (nowS - hitS) / FLASH_S;
  if (flash <= 0) return;
  context.fillStyle = `rgb(255 255 255 / ${0.8 * flash})`;
  context.fill(path);
}

/**
 * @param {Lens} lens
 * @param {Actor} actor
 * @param {Path2D} path
 * @param {number} pixel
 * @param {number} nowS
 */
function drawMarkings(lens, actor, path, pixel, nowS) {
  const [{ context }, { role, seed, body }] = [lens, actor];
  if (isRock(actor)) {
    for (let crater = 0; crater < Math.min(PATH_RADIUS / pixel / 8 - 1, 4); crater++) {
      const [turnRad, size] = [TAU * (crater / 4 + scatter(seed * 9 + crater) / 5), scatter(seed * 7 + crater)];
      lens.circle((48 - 20 * size) * Math.cos(turnRad), (48 - 20 * size) * Math.sin(turnRad), 6 + 12 * size);
      lens.fill(role === "ice" ? "#ffffff22" : "#00000030");
    }
  } else if (isCraft(actor)) {
    context.beginPath();
    context.ellipse(16, 0, 20, 9, 0, 0, TAU);
    lens.fill("#07101ecc");
  } else if (body.parts.length > 1 || role === "station") {
    Object.assign(context, { strokeStyle: "#07101e55", lineWidth: pixel });
    context.stroke(path);
  }
  if (role !== "station") return;
  context.save();
  context.clip(path);
  context.beginPath();
  for (let along = -PATH_RADIUS; along < PATH_RADIUS; along += 9) {
    context.rect(along, -PATH_RADIUS, 4.5, 2 * PATH_RADIUS);
    context.rect(-PATH_RADIUS, along, 2 * PATH_RADIUS, pixel);
  }
  lens.fill("#07101e30");
  context.restore();
  const unit = PATH_RADIUS / body.radiusM;
  context.globalCompositeOperation = "lighter";
  body.parts.slice(0, 16).forEach(({ positionM: [xM, yM] }, at) => {
    const size = 9 + 4 * Math.sin(2.5 * nowS + 2 * at);
    drawGlow(
      lens,
      (xM - body.centreOfMassM[0]) * unit,
      (yM - body.centreOfMassM[1]) * unit,
      size,
      at < 2 ? WARM : GOOD,
    );
  });
  context.globalCompositeOperation = "source-over";
}

/**
 * @param {Lens} lens
 * @param {Actor} actor
 * @param {number} nowS
 */
function drawFlame(lens, { thrust, seed }, nowS) {
  const length = thrust * (150 + 50 * scatter(seed + Math.floor(nowS * 40)));
  const heat = lens.context.createLinearGradient(-40, 0, -50 - length, 0);
  heat.addColorStop(0, "#ffffff");
  heat.addColorStop(0.3, "#ffc46b");
  heat.addColorStop(1, "#ff5a2800");
  drawGlow(lens, -80, 0, 110 * thrust, "#ff8a3c");
  lens.line([
    [-30, 14],
    [-75, 22],
    [-50 - length, 0],
    [-75, -22],
    [-30, -14],
  ]);
  lens.fill(heat);
}

/**
 * The beam by which a station holds a ship.
 *
 * @param {Lens} lens
 * @param {Scene} scene
 * @param {Body} ship
 */
export function drawClamp(lens, scene, ship) {
  const station = scene.actorOf(dockOf(ship))?.body;
  const [{ context }, x, y] = [lens, lens.x(ship.place), lens.y(ship.place)];
  if (!station) return;
  lens.reset();
  context.setLineDash([7, 5]);
  context.lineDashOffset = (scene.nowS * 30) % 12;
  lens.line([
    [x, y],
    [lens.x(station.place), lens.y(station.place)],
  ]);
  lens.stroke(`${GOOD}b0`, 2);
  context.setLineDash([]);
  lens.circle(x, y, ship.radiusM * lens.scale * (1.6 + 0.08 * Math.sin(5 * scene.nowS)));
  lens.fill(`${GOOD}1c`);
  lens.stroke(GOOD, 1.5);
}

/**
 * @param {Lens} lens
 * @param {Actor} actor
 * @param {Paint} paint
 */
export function drawEmblem(lens, { body, role }, paint) {
  lens.enter(lens.x(body.place), lens.y(body.place), body.angleRad, EMBLEM_PX);
  if (role === "station")
    lens.line([
      [1, 0],
      [0, 1],
      [-1, 0],
      [0, -1],
    ]);
  else
    lens.line([
      [1.1, 0],
      [-0.8, 0.75],
      [-0.4, 0],
      [-0.8, -0.75],
    ]);
  lens.fill(paint.edge);
}

/**
 * @param {Lens} lens
 * @param {Actor} actor
 */
export function drawShot(lens, { body }) {
  const [vxMS, vyMS] = [body.vxMS - lens.camera.vxMS, body.vyMS - lens.camera.vyMS];
  const radiusPx = Math.min(Math.max(body.radiusM * lens.scale, 1.3), GIANT_PX);
  const lengthPx = Math.min(Math.hypot(vxMS, vyMS) * STREAK_S * lens.scale, lens.radiusPx);
  const { context } = lens;
  lens.enter(lens.x(body.place), lens.y(body.place), Math.atan2(vyMS, vxMS), 1);
  context.globalCompositeOperation = "lighter";
  drawGlow(lens, 0, 0, 7 * radiusPx, PAINTS.shot.dark);
  lens.line([
    [0, radiusPx],
    [-lengthPx, 0],
    [0, -radiusPx],
  ]);
  lens.fill(PAINTS.shot.edge);
  lens.circle(0, 0, radiusPx);
  lens.fill(PAINTS.shot.lit);
  context.globalCompositeOperation = "source-over";
}
