// The paths that bodies would follow if only their primaries pulled them.

import { ramp } from "../maths.js";
import { isCraft } from "../scene.js";
import { flatten } from "./curve.js";
import { paintOf } from "./palette.js";

/** @import { Body, Point } from "../../client/index.js" */
/** @import { Scene } from "../scene.js" */
/** @import { Lens } from "./lens.js" */

const ORBITS_MAX = 32;
/** An open path is drawn out to this many times the body's distance. */
const REACH = 30;

/**
 * Those of the worlds, the stations, the player's ship and the marked body.
 *
 * @param {Lens} lens
 * @param {Scene} scene
 * @param {Body | null} marked
 */
export function drawOrbits(lens, scene, marked) {
  const chosen = [scene.actorOf(scene.frame.ship?.id), scene.actorOf(marked?.id)];
  const others = scene.landmarks.filter((actor) => !isCraft(actor)).slice(0, ORBITS_MAX);
  for (const actor of new Set([...chosen, ...others])) {
    const orbit = actor && scene.gravity.orbitOf(actor.body);
    if (!orbit) continue;
    const { primary, parameterM, eccentricity, nearestRad, distanceM } = orbit;
    // One too small to see, or so large that it is a straight line, says nothing.
    const sizePx = distanceM * lens.scale;
    const alpha = ramp(sizePx, 6, 30) * (1 - ramp(sizePx / lens.radiusPx, 10, 40));
    if (alpha === 0) continue;
    const [x, y] = [lens.x(primary.place), lens.y(primary.place)];
    /** @type {(rad: number) => Point} */
    const pointAt = (rad) => {
      const outPx = (parameterM / (1 + eccentricity * Math.cos(rad))) * lens.scale;
      return [x + outPx * Math.cos(rad + nearestRad), y - outPx * Math.sin(rad + nearestRad)];
    };
    const endRad = Math.acos(Math.max((parameterM / (REACH * distanceM) - 1) / eccentricity, -1));
    lens.context.globalAlpha = alpha * (chosen.includes(actor) ? 0.42 : 0.26);
    lens.line(flatten(lens, pointAt, -endRad, endRad));
    lens.stroke(paintOf(actor, scene).edge);
  }
  lens.reset();
}
