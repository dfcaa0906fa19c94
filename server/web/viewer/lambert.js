// Lambert's problem: the conic that leads from one point to another in a given time. It is solved by bisection on the
// universal variable, and in radial and transverse parts, which in a plane have no singularity at half a turn.

/** @import { Point } from "../client/index.js" */

const BISECTIONS = 48;
/** The universal variable of a hyperbola that is as good as straight, and that of a whole lap. */
const Z_MIN = -400;
const Z_MAX = 4 * Math.PI ** 2;

/**
 * Stumpff's functions C and S, and the cosine of half the change of eccentric anomaly.
 *
 * @param {number} z
 */
function stumpff(z) {
  const root = Math.sqrt(Math.abs(z));
  if (root < 1e-3) return { c: 1 / 2 - z / 24, s: 1 / 6 - z / 120, halfCos: 1 - z / 8 };
  const [cos, sin] = z > 0 ? [Math.cos, Math.sin] : [Math.cosh, Math.sinh];
  return { c: (1 - cos(root)) / z, s: (root - sin(root)) / (root * z), halfCos: cos(root / 2) };
}

/**
 * The velocities at both ends. Points are from the attracting body.
 *
 * @param {number} gravityM3S2
 * @param {Point} fromM
 * @param {Point} toM
 * @param {number} sweepRad The angle from the first to the second the way that the path goes, within a turn of zero.
 * @param {number} durationS
 * @returns {{ startMS: Point, endMS: Point }}
 */
export function lambert(gravityM3S2, fromM, toM, sweepRad, durationS) {
  const [startM, endM] = [Math.hypot(...fromM), Math.hypot(...toM)];
  const meanM = Math.sqrt(2 * startM * endM);
  const aM = meanM * Math.cos(sweepRad / 2);
  let [least, most, yM, bend] = [Z_MIN, Z_MAX, 0, 0];
  for (let round = 0; round < BISECTIONS; round++) {
    const z = (least + most) / 2;
    const { c, s, halfCos } = stumpff(z);
    bend = -Math.SQRT2 * halfCos;
    yM = startM + endM + aM * bend;
    // Below zero there is no such conic, and the comparison fails as it does for one that is too quick.
    if (((yM / c) ** 1.5 * s + aM * Math.sqrt(yM)) / Math.sqrt(gravityM3S2) > durationS) most = z;
    else least = z;
  }
  const unitMS = Math.sqrt(gravityM3S2 / yM);
  const sweepM2S = unitMS * meanM * Math.sin(sweepRad / 2);
  /** @type {(pointM: Point, distanceM: number, outMS: number) => Point} */
  const velocity = ([xM, yM], distanceM, outMS) => [
    (xM * outMS - (yM * sweepM2S) / distanceM) / distanceM,
    (yM * outMS + (xM * sweepM2S) / distanceM) / distanceM,
  ];
  return {
    startMS: velocity(fromM, startM, unitMS * (aM / startM + bend)),
    endMS: velocity(toM, endM, -unitMS * (aM / endM + bend)),
  };
}
