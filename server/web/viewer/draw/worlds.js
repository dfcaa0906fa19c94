// Stars, planets and moons.

import { TAU, ramp } from "../maths.js";
import { drawGlow } from "./glow.js";
import { clouds, picture } from "./noise.js";
import { GIANT_PX, PATH_RADIUS, clippedPath, ownPath } from "./outline.js";
import { lightRad } from "./solid.js";

/** @import { Body } from "../../client/index.js" */
/** @import { Actor } from "../scene.js" */
/** @import { Lens } from "./lens.js" */
/** @import { Paint } from "./palette.js" */

const DOT_PX = 3;
/** Beyond this radius, a canvas cannot place a picture or a gradient well. */
const PAINTED_PX_MAX = 100_000;
/** So from this one, the globe gives way to plain ground. */
const GROUND_PX_MIN = 15_000;
/** How far a horizon's light reaches, up and down. */
const HAZE_PX = 260;
const SURFACE_PX = 384;
/** How far the air reaches, as a share of the radius. */
const AIR = 1.1;

/** @type {Map<Paint, HTMLCanvasElement>} */
const surfaces = new Map();

/** @param {Paint} paint */
function surfaceOf(paint) {
  const channels = (/** @type {string} */ colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const [dark, lit] = [channels(paint.dark), channels(paint.lit)];
  const seed = lit.reduce((sum, channel) => sum + channel);
  const surface =
    surfaces.get(paint) ??
    picture(SURFACE_PX, (x, y) => {
      // Features crowd towards the edge, as they do on a ball.
      const bulge = 4.2 / (1 + Math.sqrt(Math.max(1 - x * x - y * y, 0)));
      const swirl = clouds(x * bulge, y * bulge, seed + 9, 3);
      const height = ramp(clouds(x * bulge + 1.6 * swirl, 1.7 * y * bulge + swirl, seed, 5), 0.2, 0.85);
      return dark.map((channel, at) => channel + ((lit[at] ?? 0) - channel) * (0.18 + 0.82 * height));
    });
  surfaces.set(paint, surface);
  return surface;
}

/**
 * @param {Lens} lens
 * @param {Actor} actor
 * @param {Paint} paint
 * @param {Body | null} sun
 */
export function drawWorld(lens, actor, paint, sun) {
  const [{ context }, { body, role }] = [lens, actor];
  const [x, y, radiusPx] = [lens.x(body.place), lens.y(body.place), body.radiusM * lens.scale];
  const glowPx = role === "star" ? 5 * radiusPx + 46 : AIR * radiusPx + 12;
  if (!lens.sees(x, y, glowPx)) return;
  lens.reset();
  if ((role === "star" || radiusPx < 2 * DOT_PX) && radiusPx < PAINTED_PX_MAX) drawGlow(lens, x, y, glowPx, paint.edge);
  if (radiusPx < DOT_PX) {
    lens.circle(x, y, role === "moon" ? Math.max(radiusPx, DOT_PX / 2) : DOT_PX);
    return lens.fill(paint.lit);
  }

  const path = radiusPx > GIANT_PX ? clippedPath(lens, body) : new Path2D();
  if (radiusPx <= GIANT_PX) {
    const pose = new DOMMatrix().translate(x, y).scale(radiusPx / PATH_RADIUS, -radiusPx / PATH_RADIUS);
    path.addPath((actor.path ??= ownPath(body)), pose.rotate((360 * body.angleRad) / TAU));
  }
  if (role === "star") {
    Object.assign(context, { fillStyle: paint.lit, strokeStyle: paint.edge, lineWidth: 3 });
    context.stroke(path);
    return context.fill(path);
  }
  const closeness = ramp(Math.log(radiusPx), Math.log(GROUND_PX_MIN), Math.log(PAINTED_PX_MAX));
  if (closeness < 1) drawGlobe(lens, actor, paint, path, lightRad(body, sun), 1 - closeness);
  if (closeness > 0) drawGround(lens, actor, paint, path, closeness);
}

/** @param {Body} body */
function isRound({ parts }) {
  return parts.every((part) => part.shape.kind === "circle");
}

/**
 * A world from so near that its edge is a horizon.
 *
 * @param {Lens} lens
 * @param {Actor} actor
 * @param {Paint} paint
 * @param {Path2D} path
 * @param {number} alpha
 */
function drawGround(lens, { body, role }, paint, path, alpha) {
  const { context, width, height } = lens;
  Object.assign(context, { globalAlpha: alpha, fillStyle: paint.dark, strokeStyle: paint.edge, lineWidth: 3 });
  context.stroke(path);
  context.fill(path);
  const [x, y] = [width / 2 - lens.x(body.place), height / 2 - lens.y(body.place)];
  const altitudePx = Math.hypot(x, y) - body.radiusM * lens.scale;
  if (body.parts.length === 1 && isRound(body) && Math.abs(altitudePx) < lens.radiusPx + HAZE_PX) {
    const upRad = Math.atan2(y, x);
    /** @type {(abovePx: number) => [number, number]} */
    const pointAt = (abovePx) => [
      width / 2 + (abovePx - altitudePx) * Math.cos(upRad),
      height / 2 + (abovePx - altitudePx) * Math.sin(upRad),
    ];
    /** @type {(reachPx: number, alphas: string[]) => CanvasGradient} */
    const haze = (reachPx, alphas) => {
      const light = context.createLinearGradient(...pointAt(0), ...pointAt(reachPx));
      alphas.forEach((alpha, at) => light.addColorStop(at / (alphas.length - 1), paint.edge + alpha));
      return light;
    };
    context.fillStyle = haze(-HAZE_PX, ["50", "24", "0c", "00"]);
    context.fill(path);
    if (role === "planet") {
      const sky = new Path2D(path);
      sky.rect(0, 0, width, height);
      context.fillStyle = haze(HAZE_PX, ["38", "18", "08", "00"]);
      context.fill(sky, "evenodd");
    }
  }
  lens.reset();
}

/**
 * @param {Lens} lens
 * @param {Actor} actor
 * @param {Paint} paint
 * @param {Path2D} path
 * @param {number} towardsRad Where the light is.
 * @param {number} airAlpha
 */
function drawGlobe(lens, { body, role }, paint, path, towardsRad, airAlpha) {
  const [{ context }, x, y, radiusPx] = [lens, lens.x(body.place), lens.y(body.place), body.radiusM * lens.scale];
  if (role === "planet" && isRound(body)) {
    context.globalAlpha = airAlpha;
    lens.enter(x, y, towardsRad, radiusPx / PATH_RADIUS);
    const air = context.createRadialGradient(-2, 0, 0.96 * PATH_RADIUS, 3, 0, (AIR - 0.03) * PATH_RADIUS);
    ["80", "30", "0c", "00"].forEach((alpha, at) => air.addColorStop(at / 3, paint.edge + alpha));
    lens.circle(0, 0, AIR * PATH_RADIUS);
    lens.fill(air);
    lens.reset();
  }
  context.save();
  context.clip(path);
  lens.enter(x, y, body.angleRad, radiusPx / PATH_RADIUS);
  context.drawImage(surfaceOf(paint), -PATH_RADIUS, -PATH_RADIUS, 2 * PATH_RADIUS, 2 * PATH_RADIUS);
  lens.enter(x, y, towardsRad, radiusPx / PATH_RADIUS);
  const night = context.createRadialGradient(60, 0, 20, 45, 0, 135);
  ["00", "28", "a8", "e4"].forEach((alpha, at) => night.addColorStop(at / 3, `#05070e${alpha}`));
  context.fillStyle = night;
  context.fillRect(-PATH_RADIUS, -PATH_RADIUS, 2 * PATH_RADIUS, 2 * PATH_RADIUS);
  context.restore();
  Object.assign(context, { strokeStyle: `${paint.edge}60`, lineWidth: 1 });
  context.stroke(path);
}
