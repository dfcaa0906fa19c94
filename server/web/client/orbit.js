// Orbital elements.

import { wrap } from "./motion.js";
import { mutualM3S2 } from "./pull.js";

/** @import { PointMass } from "./pull.js" */

const TAU = 2 * Math.PI;

/**
 * The osculating elements of a body: those of the conic that it would follow round its primary alone.
 *
 * @template Source
 * @typedef {object} Orbit
 * @property {Source} primary
 * @property {number} gravityM3S2 The strength of the pull between the two.
 * @property {number} semiMajorAxisM It is negative if the body escapes.
 * @property {number} eccentricity
 * @property {number} periapsisM The least distance between the two centres.
 * @property {number | null} apoapsisM The greatest, unless the body escapes.
 * @property {number | null} periodS Likewise.
 * @property {number} periapsisAngleRad The direction of the periapsis from the primary.
 * @property {number} trueAnomalyRad How far the body is past that, in the direction in which it goes, from -π to π.
 * @property {boolean} isClockwise
 * @property {number} timeToPeriapsisS It is negative if the body escapes and has passed that.
 */

/**
 * @template {PointMass} Source
 * @param {Source} primary
 * @param {PointMass} body
 * @returns {Orbit<Source>}
 */
export function orbitRound(primary, body) {
  const gravityM3S2 = mutualM3S2(body, primary);
  const [xM, yM] = [body.place.xFrom(primary.place), body.place.yFrom(primary.place)];
  const [vxMS, vyMS, distanceM] = [body.vxMS - primary.vxMS, body.vyMS - primary.vyMS, Math.hypot(xM, yM)];
  const [sweepM2S, climbM2S] = [xM * vyMS - yM * vxMS, xM * vxMS + yM * vyMS];
  const [ex, ey] = [
    (vyMS * sweepM2S) / gravityM3S2 - xM / distanceM,
    (-vxMS * sweepM2S) / gravityM3S2 - yM / distanceM,
  ];
  const [eccentricity, periapsisAngleRad, isClockwise] = [Math.hypot(ex, ey), Math.atan2(ey, ex), sweepM2S < 0];
  const trueAnomalyRad = wrap((Math.atan2(yM, xM) - periapsisAngleRad) * (isClockwise ? -1 : 1));

  const semiMajorAxisM = 1 / (2 / distanceM - (vxMS * vxMS + vyMS * vyMS) / gravityM3S2);
  const [sizeM, parameterM] = [Math.abs(semiMajorAxisM), (sweepM2S * sweepM2S) / gravityM3S2];
  const [eSin, rateRadS] = [climbM2S / Math.sqrt(gravityM3S2 * sizeM), Math.sqrt(gravityM3S2 / sizeM) / sizeM];
  const [periapsisM, isClosed] = [parameterM / (1 + eccentricity), semiMajorAxisM > 0 && semiMajorAxisM < Infinity];
  let timeToPeriapsisS;
  if (sizeM > 1e8 * distanceM) {
    // Barker's equation, since Kepler's loses its digits near a parabola.
    const climbS = climbM2S / gravityM3S2;
    timeToPeriapsisS = (-climbS * (parameterM + (climbM2S * climbS) / 3)) / 2;
  } else if (isClosed) {
    const aheadRad = eccentricity < 1e-6 ? -trueAnomalyRad : eSin - Math.atan2(eSin, 1 - distanceM / sizeM);
    timeToPeriapsisS = (aheadRad < 0 ? aheadRad + TAU : aheadRad) / rateRadS;
  } else {
    timeToPeriapsisS = (Math.asinh(eSin / eccentricity) - eSin) / rateRadS;
  }
  return {
    primary,
    gravityM3S2,
    semiMajorAxisM,
    eccentricity,
    periapsisM,
    apoapsisM: isClosed ? 2 * sizeM - periapsisM : null,
    periodS: isClosed ? TAU / rateRadS : null,
    periapsisAngleRad,
    trueAnomalyRad,
    isClockwise,
    timeToPeriapsisS,
  };
}
