// Orbit lines. The player's ship and the marked body get their paths ahead, and the rest get their conics.

import { ramp, relative } from "../maths.js";
import { isCraft } from "../scene.js";
import { flatten } from "./curve.js";
import { paintOf } from "./palette.js";

/** @import { Body, Orbit, Point } from "../../client/index.js" */
/** @import { Scene } from "../scene.js" */
/** @import { Lens } from "./lens.js" */

const ORBITS_MAX = 32;
/** An open conic is drawn out to this many times the body's distance. */
const REACH = 30;

/** @typedef {{ offsetAt: (at: number) => Point, from: number, to: number }} Curve In metres from a primary. */

/**
 * Those of the worlds, the stations, the player's ship and the marked body.
 *
 * @param {Lens} lens
 * @param {Scene} scene
 * @param {Body | null} marked
 */
export function drawOrbits(lens, scene, marked) {
  // A passenger goes where its carrier does.
  const chosen = [scene.frame.ship, marked].map((body) => scene.actorOf((body?.carrier ?? body)?.id));
  const others = scene.landmarks.filter((actor) => !isCraft(actor)).slice(0, ORBITS_MAX);
  for (const actor of new Set([...chosen, ...others])) {
    const orbit = actor && scene.sources.orbitOf(actor.body);
    if (!orbit) continue;
    // One too small to see, or so large that it is a straight line, says nothing.
    const { distanceM } = relative(actor.body, orbit.primary);
    const sizePx = distanceM * lens.scale;
    const alpha = ramp(sizePx, 6, 30) * (1 - ramp(sizePx / lens.radiusPx, 10, 40));
    const curve = alpha > 0 && (chosen.includes(actor) ? pathAhead(actor.body, orbit, scene) : conic(orbit, distanceM));
    if (!curve) continue;
    const [x, y] = [lens.x(orbit.primary.place), lens.y(orbit.primary.place)];
    /** @type {(at: number) => Point} */
    const pointAt = (at) => {
      const [xM, yM] = curve.offsetAt(at);
      return [x + xM * lens.scale, y - yM * lens.scale];
    };
    lens.context.globalAlpha = alpha * (chosen.includes(actor) ? 0.42 : 0.26);
    lens.line(flatten(lens, pointAt, curve.from, curve.to));
    lens.stroke(paintOf(actor, scene).edge);
  }
  lens.reset();
}

/**
 * @param {Orbit} orbit
 * @param {number} distanceM
 * @returns {Curve | null}
 */
function conic({ periapsisM, eccentricity, periapsisAngleRad }, distanceM) {
  const parameterM = periapsisM * (1 + eccentricity);
  // A straight fall has no conic to speak of.
  if (parameterM <= distanceM * 1e-4) return null;
  const endRad = Math.acos(Math.max((parameterM / (REACH * distanceM) - 1) / eccentricity, -1));
  /** @type {Curve["offsetAt"]} */
  const offsetAt = (rad) => {
    const outM = parameterM / (1 + eccentricity * Math.cos(rad));
    return [outM * Math.cos(rad + periapsisAngleRad), outM * Math.sin(rad + periapsisAngleRad)];
  };
  return { offsetAt, from: -endRad, to: endRad };
}

/**
 * It is drawn by the numbers of its points, which lie closest where it bends most.
 *
 * @param {Body} body
 * @param {Orbit} orbit
 * @param {Scene} scene
 * @returns {Curve}
 */
function pathAhead(body, orbit, scene) {
  const { path, ageS } = scene.forecasts.of(body, orbit, scene.sources, scene.nowS);
  const timeS = (/** @type {number} */ number) => path.points[number]?.timeS ?? path.durationS;
  /** @type {Curve["offsetAt"]} */
  const offsetAt = (at) => {
    const [fromS, toS] = [timeS(Math.floor(at)), timeS(Math.floor(at) + 1)];
    const { xM = 0, yM = 0 } =
      path.at(Math.min(Math.max(fromS + (toS - fromS) * (at % 1), ageS), path.durationS)) ?? {};
    return [xM, yM];
  };
  return { offsetAt, from: 0, to: path.points.length - 1 };
}
