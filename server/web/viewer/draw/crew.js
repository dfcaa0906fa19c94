// People, aboard a ship or adrift.

import { TAU } from "../maths.js";

/** @import { Body } from "../../client/index.js" */
/** @import { Lens } from "./lens.js" */
/** @import { Paint } from "./palette.js" */

/** A person is drawn no smaller than this, so as to be found on a large ship. */
const RADIUS_PX_MIN = 2;

/**
 * A disc with a visor on the side that it faces.
 *
 * @param {Lens} lens
 * @param {Body} body
 * @param {Paint} paint
 */
export function drawPerson(lens, { place, angleRad, radiusM }, paint) {
  const radiusPx = Math.max(radiusM * lens.scale, RADIUS_PX_MIN);
  lens.enter(lens.x(place), lens.y(place), angleRad, radiusPx);
  lens.circle(0, 0, 1);
  lens.stroke("#05070ec0", 3 / radiusPx);
  lens.fill(paint.lit);
  if (radiusPx < 2 * RADIUS_PX_MIN) return;
  lens.context.beginPath();
  lens.context.ellipse(0.42, 0, 0.34, 0.58, 0, 0, TAU);
  lens.fill(paint.dark);
}
