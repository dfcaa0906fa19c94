// Kepler's problem in universal variables. Each operation is the server's, in the server's order, so the bits agree.

/** Newton's method needs a few. The rest are for bisection from a poor guess. */
const ROUNDS_MAX = 200;
const STEP_SHARE_MAX = 1e-13;

/** @typedef {{ xM: number, yM: number, vxMS: number, vyMS: number }} State A position and a velocity. */

/** What `setStumpff` has last found. A frame asks tens of thousands of times, so it makes no garbage. */
const stumpff = { c1: 0.5, c2: 0.5, c3: 0.5 };

/**
 * Stumpff's functions, by their series near zero and their doubling formulas.
 *
 * @param {number} z
 */
function setStumpff(z) {
  let quarterings = 0;
  for (; Math.abs(z) > 0.1 && quarterings < ROUNDS_MAX; quarterings++) z /= 4;
  let c2 = 1 - (z * (1 - (z * (1 - z / 182)) / 132)) / 90;
  c2 = (1 - (z * (1 - (z * (1 - (z * c2) / 56)) / 30)) / 12) / 2;
  let c3 = 1 - (z * (1 - (z * (1 - z / 210)) / 156)) / 110;
  c3 = (1 - (z * (1 - (z * (1 - (z * c3) / 72)) / 42)) / 20) / 6;
  let c0 = 1 - z * c2;
  let c1 = 1 - z * c3;
  for (; quarterings > 0; quarterings--) {
    c3 = (c2 + c0 * c3) / 4;
    c2 = (c1 * c1) / 2;
    c1 = c0 * c1;
    c0 = 2 * c0 * c0 - 1;
  }
  stumpff.c1 = c1;
  stumpff.c2 = c2;
  stumpff.c3 = c3;
}

/**
 * How much a body's offset from a point mass, and its velocity, change in `timeS`, which may be negative.
 *
 * @param {number} gravityM3S2
 * @param {Readonly<State>} start
 * @param {number} timeS
 * @param {State} change It is filled and returned.
 */
export function alongConic(gravityM3S2, { xM, yM, vxMS, vyMS }, timeS, change = { xM: 0, yM: 0, vxMS: 0, vyMS: 0 }) {
  const startM = Math.sqrt(xM * xM + yM * yM);
  if (gravityM3S2 === 0 || startM === 0) {
    change.xM = vxMS * timeS;
    change.yM = vyMS * timeS;
    change.vxMS = change.vyMS = 0;
    return change;
  }
  const binding = (2 * gravityM3S2) / startM - (vxMS * vxMS + vyMS * vyMS);
  if (binding > 0) {
    const periodS = (2 * Math.PI * gravityM3S2) / (binding * Math.sqrt(binding));
    timeS -= periodS * Math.floor(timeS / periodS + 0.5);
  }
  // The past is the future of the opposite velocity.
  const sign = timeS < 0 ? -1 : 1;
  timeS *= sign;
  vxMS *= sign;
  vyMS *= sign;
  const climbM2S = xM * vxMS + yM * vyMS;

  // The time grows with the anomaly, so Newton's method can be kept within a bracket.
  let [anomaly, least, most, lastStep] = [timeS / startM, 0, Infinity, Infinity];
  let [g1, g2, g3, endM] = [0, 0, 0, startM];
  for (let round = 0; round < ROUNDS_MAX; round++) {
    setStumpff(binding * anomaly * anomaly);
    g1 = anomaly * stumpff.c1;
    g2 = anomaly * anomaly * stumpff.c2;
    g3 = anomaly * anomaly * anomaly * stumpff.c3;
    endM = startM + climbM2S * g1 + (gravityM3S2 - binding * startM) * g2;
    const lateS = startM * g1 + climbM2S * g2 + gravityM3S2 * g3 - timeS;
    const step = lateS / endM;
    if (Math.abs(step) <= STEP_SHARE_MAX * anomaly && endM < Infinity) break;
    if (lateS < 0) least = anomaly;
    else most = anomaly;
    const newton = anomaly - step;
    const isTrusted = least < newton && newton < most && Math.abs(step) <= lastStep / 2;
    const next = isTrusted ? newton : most < Infinity ? (least + most) / 2 : 2 * anomaly;
    lastStep = Math.abs(next - anomaly);
    anomaly = next;
  }
  const f = (-gravityM3S2 * g2) / startM;
  const g = timeS - gravityM3S2 * g3;
  const fRate = (-gravityM3S2 * g1) / (endM * startM);
  const gRate = (-gravityM3S2 * g2) / endM;
  change.xM = xM * f + vxMS * g;
  change.yM = yM * f + vyMS * g;
  change.vxMS = (xM * fRate + vxMS * gRate) * sign;
  change.vyMS = (yM * fRate + vyMS * gRate) * sign;
  return change;
}
