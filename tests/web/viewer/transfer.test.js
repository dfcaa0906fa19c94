// The planner of transfers, flown by a model of a pilot who keeps the key held.

import assert from "node:assert/strict";
import { test } from "node:test";

import { lambert } from "../../../server/web/viewer/lambert.js";
import { scatter } from "../../../server/web/viewer/maths.js";
import { skirt } from "../../../server/web/viewer/skirt.js";
import { planTransfer, velocityFor } from "../../../server/web/viewer/transfer.js";

/** Those of the sample game's planet and moon. */
const [PLANET_M3_S2, MOON_M3_S2] = [1.0011e7, 66_743];
const THRUST_M_S2 = 20;
const STEP_S = 0.05;

function inOrbit(distanceM, rad, radiusM) {
  const [cos, sin, speedMS] = [Math.cos(rad), Math.sin(rad), Math.sqrt(PLANET_M3_S2 / distanceM)];
  return { xM: distanceM * cos, yM: distanceM * sin, vxMS: -speedMS * sin, vyMS: speedMS * cos, radiusM };
}

function pull(body, source, gravityM3S2, stepS) {
  const [xM, yM] = [source.xM - body.xM, source.yM - body.yM];
  const factor = (gravityM3S2 * stepS) / (xM * xM + yM * yM) / Math.sqrt(xM * xM + yM * yM);
  body.vxMS += xM * factor;
  body.vyMS += yM * factor;
}

const PLANET = { xM: 0, yM: 0, radiusM: 600 };
const apartM = (one, other) => Math.sqrt((one.xM - other.xM) ** 2 + (one.yM - other.yM) ** 2);

function advance(body, stepS) {
  body.xM += (body.vxMS * stepS) / 2;
  body.yM += (body.vyMS * stepS) / 2;
  pull(body, PLANET, PLANET_M3_S2, stepS);
  body.xM += (body.vxMS * stepS) / 2;
  body.yM += (body.vyMS * stepS) / 2;
}

/** One step of what the key that matches speeds does. */
function burn(ship, [lackX, lackY]) {
  const share = Math.min(3, THRUST_M_S2 / Math.hypot(lackX, lackY)) * STEP_S;
  ship.vxMS += lackX * share;
  ship.vyMS += lackY * share;
}

test("a conic by Lambert arrives on time: short and long, either way, open and closed, and at half a turn", () => {
  for (const sweepRad of [0.01, 1, Math.PI, 4, -1, -Math.PI]) {
    for (const durationS of [40, 175, 400]) {
      const toM = [5000 * Math.cos(sweepRad), 5000 * Math.sin(sweepRad)];
      const { startMS, endMS } = lambert(PLANET_M3_S2, [1300, 0], toM, sweepRad, durationS);
      const body = { xM: 1300, yM: 0, vxMS: startMS[0], vyMS: startMS[1] };
      for (let step = 0; step < 100_000; step++) advance(body, durationS / 100_000);
      const errors = [body.xM - toM[0], body.yM - toM[1], body.vxMS - endMS[0], body.vyMS - endMS[1]];
      assert.ok(Math.hypot(...errors) < 0.5, `${errors} for ${sweepRad} rad in ${durationS} s`);
      assert.equal(Math.sign(startMS[1]), Math.sign(sweepRad));
    }
  }
});

/** Says how a flight from the station's orbit ends, through belts like the sample game's. */
function fly(seed, moonRad) {
  let draws = 1_000_000 * seed;
  const between = (least, most) => least + (most - least) * scatter(draws++);
  const rocks = Array.from({ length: 800 }, (_, at) =>
    at < 500
      ? inOrbit(between(1800, 2400), between(0, 7), between(2.4, 16))
      : inOrbit(between(2700, 3000), between(0, 7), between(1, 4)),
  );
  const [ship, moon] = [inOrbit(1300, 0, 6), inOrbit(5000, moonRad, 120)];
  let [route, leftS] = [null, 0];
  for (let step = 0; step * STEP_S < 200; step++, leftS -= STEP_S) {
    if (step % 10 === 0) {
      const obstacles = rocks.toSorted((a, b) => apartM(a, ship) - apartM(b, ship)).slice(0, 300);
      const situation = {
        gravityM3S2: PLANET_M3_S2,
        planetRadiusM: PLANET.radiusM,
        thrustMS2: THRUST_M_S2,
        ship,
        moon,
        obstacles,
      };
      route = planTransfer(situation, route && { ...route, durationS: leftS });
      leftS = route.durationS;
    }
    const [wantedX, wantedY] = velocityFor(PLANET_M3_S2, [ship.xM, ship.yM], route, leftS);
    burn(ship, [wantedX - ship.vxMS, wantedY - ship.vyMS]);
    pull(ship, moon, MOON_M3_S2, STEP_S);
    for (const body of [ship, moon, ...rocks]) advance(body, STEP_S);
    if ([PLANET, ...rocks].some((it) => apartM(it, ship) < it.radiusM + ship.radiusM)) return "hit";
    if (apartM(ship, moon) < 3 * moon.radiusM) return "arrived";
  }
  return "lost";
}

test("a held key brings a ship through the belts to the moon, wherever that is", () => {
  const count = 8;
  const ends = Array.from({ length: count }, (_, seed) => fly(seed, (2 * Math.PI * seed) / count));
  assert.deepEqual(ends, Array(count).fill("arrived"));
});

/** From a point to the sample game's station: a hub, a bar, and a capsule across each end of that. */
function stationGapM([xM, yM], timeS) {
  const [cos, sin] = [Math.cos(0.15 * timeS), Math.sin(0.15 * timeS)];
  const [alongM, acrossM] = [Math.abs(cos * xM + sin * yM), Math.abs(cos * yM - sin * xM)];
  const barM = Math.hypot(Math.max(alongM - 55, 0), Math.max(acrossM - 3, 0));
  return Math.max(Math.min(Math.hypot(xM, yM) - 14, barM, Math.hypot(alongM - 55, Math.max(acrossM - 18, 0)) - 8), 0);
}

test("a burn that leads through a station is flown round it: from any side, while closing, and from between its arms", () => {
  const WANTED_M_S = 100;
  for (const [distanceM, closingMS] of [
    [25, 0],
    [38, 0],
    [60, 0],
    [75, 20],
    [85, 0],
    [85, 20],
    [130, 20],
  ]) {
    for (let rad = 0; rad < 2 * Math.PI; rad += Math.PI / 12) {
      const [cos, sin] = [Math.cos(rad), Math.sin(rad)];
      const ship = {
        xM: distanceM * cos,
        yM: distanceM * sin,
        vxMS: -closingMS * cos,
        vyMS: -closingMS * sin,
        radiusM: 5,
      };
      const start = JSON.stringify(ship);
      // Any nearer, and no burn could stop it in time.
      if (stationGapM([ship.xM, ship.yM], 0) < 8 + closingMS) continue;
      for (let timeS = 0; timeS < 22; timeS += STEP_S) {
        const station = { radiusM: 66, gapM: (pointM, afterS) => stationGapM(pointM, timeS + afterS) };
        assert.ok(station.gapM([ship.xM, ship.yM], 0) > ship.radiusM, `hit from ${start}`);
        burn(ship, skirt(ship, station, [WANTED_M_S - ship.vxMS, -ship.vyMS], THRUST_M_S2));
        ship.xM += ship.vxMS * STEP_S;
        ship.yM += ship.vyMS * STEP_S;
      }
      assert.ok(Math.hypot(ship.vxMS - WANTED_M_S, ship.vyMS) < 0.1, `held up from ${start}`);
    }
  }
});
