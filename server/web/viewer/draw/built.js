// A ship that is built of floors, walls and thrusters.

import { thrustersOf } from "../../client/index.js";
import { dockOf } from "../game.js";
import { scatter } from "../maths.js";
import { drawGlow } from "./glow.js";
import { GIANT_PX, clippedPath, enterPath, ownPath } from "./outline.js";
import { WARM, paintOf } from "./palette.js";
import { drawClamp, drawFlash } from "./solid.js";

/** @import { Body, Part } from "../../client/index.js" */
/** @import { Actor, Scene } from "../scene.js" */
/** @import { Lens } from "./lens.js" */

/** Seams and thrusters show once a part's radius is about this. */
const PART_PX_MIN = 2.5;
const FLOOR = "#0b1220";

/** @type {WeakMap<Body, { floors: Path2D, walls: Path2D }>} */
const plans = new WeakMap();

/** @param {Part} part */
function isFloor({ layer }) {
  return layer !== null;
}

/** @param {Body} body */
export function isBuilt({ parts, components }) {
  return "stigma-thruster" in components || parts.some(isFloor);
}

/**
 * @param {Body} body
 * @param {(parts: Part[]) => Path2D} pathOf
 */
function planOf({ parts }, pathOf) {
  return { floors: pathOf(parts.filter(isFloor)), walls: pathOf(parts.filter((it) => !isFloor(it))) };
}

/**
 * @param {Lens} lens
 * @param {Scene} scene
 * @param {Actor} actor
 */
export function drawBuilt(lens, scene, actor) {
  const [{ context }, { body }, paint] = [lens, actor, paintOf(actor, scene)];
  if (dockOf(body) !== null) drawClamp(lens, scene, body);
  let plan = plans.get(body);
  if (body.radiusM * lens.scale > GIANT_PX) plan = planOf(body, (parts) => clippedPath(lens, body, parts));
  else if (!plan) plans.set(body, (plan = planOf(body, (parts) => ownPath(body, parts))));
  const pixel = enterPath(lens, body);
  const partM = body.radiusM / Math.sqrt(2 * body.parts.length);
  const isDetailed = partM * lens.scale >= PART_PX_MIN;
  /** @type {(path: Path2D, colour: string, widthPx?: number) => void} */
  const apply = (path, colour, widthPx) => {
    Object.assign(context, { fillStyle: colour, strokeStyle: colour, lineWidth: (widthPx ?? 1) * pixel });
    if (widthPx) context.stroke(path);
    else context.fill(path);
  };
  context.lineJoin = "bevel";
  apply(plan.floors, FLOOR);
  apply(plan.floors, `${paint.dark}60`);
  if (isDetailed) apply(plan.floors, `${paint.edge}28`, 1);
  // The fill covers the inner half of the line, and the seams between parts with it.
  apply(plan.walls, paint.edge, 2);
  apply(plan.walls, paint.dark);
  apply(plan.walls, `${paint.lit}50`);
  if (isDetailed) apply(plan.walls, "#07101e50", 1);
  drawFlash(lens, actor, plan.walls, scene.nowS);
  if (isDetailed) drawThrusters(lens, scene, actor, partM * lens.scale);
}

/**
 * Each is a nozzle that opens away from its push. Only the player's own have flames, since throttles are not sent.
 *
 * @param {Lens} lens
 * @param {Scene} scene
 * @param {Actor} actor
 * @param {number} sizePx
 */
function drawThrusters(lens, { frame, nowS }, { body }, sizePx) {
  for (const { part, pointM, forceN } of thrustersOf(body.components) ?? []) {
    const place = body.placeOf(pointM);
    const [x, y] = [lens.x(place), lens.y(place)];
    if (!lens.sees(x, y, 6 * sizePx)) continue;
    lens.enter(x, y, body.angleRad + Math.atan2(forceN[1], forceN[0]), sizePx);
    const throttle = body === frame.ship ? (frame.throttles.get(part) ?? 0) : 0;
    if (throttle > 0.02) {
      const reach = Math.sqrt(throttle) * (3.5 + scatter(part + Math.floor(nowS * 40)));
      drawGlow(lens, -1.2, 0, 0.6 * reach, "#ff8a3c");
      lens.line([
        [-0.7, 0.42],
        [-0.7 - reach, 0],
        [-0.7, -0.42],
      ]);
      lens.fill("#ffe2a8e0");
    }
    lens.line([
      [0.4, 0.16],
      [-0.7, 0.55],
      [-0.7, -0.55],
      [0.4, -0.16],
    ]);
    lens.fill(WARM);
  }
}
