import assert from "node:assert/strict";
import { test } from "node:test";

import { courseAt } from "../../../server/web/client/course.js";
import { thicknessM } from "../../../server/web/client/shape.js";
import { Smoother } from "../../../server/web/client/frame.js";
import { Place, Sources } from "../../../server/web/client/index.js";
import { predict } from "../../../server/web/client/predict.js";
import { Replica } from "../../../server/web/client/replica.js";
import { golden, motion } from "./golden.js";
import { CENTRED, FAR, FULL, HANDLING, delta, entry, schema, sight, update, welcome } from "./messages.js";

const EARTH_M3_S2 = 3.986e14;
const fall = { primary: { id: 1n, gravityM3S2: EARTH_M3_S2 }, fraction: [0, 0] };
const LOW_ORBIT = { xMm: 7_000_000_000n, vyMmS: 7_546_049 };
const RATE_RAD_S = 7546.049 / 7e6;

/** The Earth, far out and moving, with the ship and a rock 100 m behind it in a circular orbit. */
function inOrbit() {
  const replica = new Replica(welcome, schema);
  replica.handleSight(sight({ entered: [{ ...entry(0, 1n, { vxMmS: 30_000_000 }), gravityM3S2: EARTH_M3_S2 }] }));
  const entered = [entry(1, 2n, LOW_ORBIT), entry(2, 3n, { ...LOW_ORBIT, yMm: -100_000n, vxMmS: 108 })];
  const ship = { id: 2n, handling: HANDLING };
  replica.handleSight(sight({ origin: delta({}), entered: entered.map((it) => ({ ...it, fall })), ship }));
  return replica;
}

function offsetM(frame, id, from) {
  const [place, origin] = [frame.bodies.get(id).place, frame.bodies.get(from).place];
  return [place.xFrom(origin), place.yFrom(origin)];
}

function assertNear([x, y], [wantedX, wantedY], tolerance) {
  assert.ok(Math.hypot(x - wantedX, y - wantedY) <= tolerance, `${[x, y]} is not ${[wantedX, wantedY]}`);
}

const mass = (id, gravityM3S2, xM, yM, vxMS, vyMS, radiusM = 0) => ({
  ...{ id, place: FAR.moved(xM, yM), vxMS, vyMS, radiusM, coreM: radiusM, gravityM3S2, gravityScale: 1 },
});

test("bodies fall to their golden motions", () => {
  assert.ok(golden.falling.length > 0);
  for (const { rate, from, to, gravity, start, end, fractions } of golden.falling) {
    const primary = gravity && { id: 1n, gravityM3S2: Number(gravity) };
    const course = { tick: from, motion: motion(start), fall: { primary, fraction: fractions[0] } };
    assert.deepEqual(courseAt(course, to, rate), { motion: motion(end), fall: { primary, fraction: fractions[1] } });
  }
});

test("a frame shows a body on its orbit, and coasting on once its primary has left", () => {
  const [replica, smoother] = [inOrbit(), new Smoother()];
  const frameAt = (ticks) => smoother.frame(replica, replica.bodies.values(), () => null, ticks);
  const angleRad = 1000.01 * RATE_RAD_S;
  let frame = frameAt(64_000.64);
  assertNear(offsetM(frame, 2n, 1n), [7e6 * Math.cos(angleRad), 7e6 * Math.sin(angleRad)], 0.5);
  assert.deepEqual([frame.ship.gravityScale, frame.bodies.get(1n).gravityScale], [1, 0]);
  const exact = replica.bodies.get(2n).at(64_001, 64);
  frame = frameAt(64_001);
  const exactPlace = Place.at(exact.xMm, exact.yMm);
  assertNear([frame.ship.place.xFrom(exactPlace), frame.ship.place.yFrom(exactPlace)], [0, 0], 0.002);

  const before = offsetM(frame, 3n, 2n);
  replica.handleSight(sight({ tick: 64_001, left: [0] }));
  smoother.isStale = true;
  frame = frameAt(64_002);
  assertNear(offsetM(frame, 3n, 2n), before, 0.01);
  assert.ok(Math.abs(frame.ship.place.xFrom(exactPlace) - exact.vxMmS / 64_000) < 0.01);
});

test("a correction keeps its baseline's primary, and primaries that form a circle end no frame", () => {
  const replica = inOrbit();
  const before = replica.bodies.get(3n).at(640, 64);
  const falls = [{ slot: 2, baseline: 1, delta: delta({ xMm: 5n }), primary: undefined, fraction: [0, 0] }];
  replica.handleUpdate(update(1, 640, { falls }));
  assert.deepEqual(replica.bodies.get(3n).at(640, 64), { ...before, xMm: before.xMm + 5n });
  const primary = { id: 3n, gravityM3S2: 1 };
  replica.handleUpdate(update(2, 641, { falls: [{ ...falls[0], slot: 0, primary }] }));
  assert.equal(typeof replica.bodies.get(2n).at(700, 64).xMm, "bigint");
  assert.equal(new Smoother().frame(replica, replica.bodies.values(), () => null, 700).bodies.size, 3);
});

test("the ship is predicted with gravity, and a game's own rule gets it only by asking", () => {
  const replica = inOrbit();
  const inputs = (helm) => ({ unconfirmed: [], confirmed: { helm, own: [] } });
  const after = (helm, stepper) => predict(replica, inputs(helm), schema, stepper, 64).path.at(-1).motion;
  const fallen = replica.bodies.get(2n).at(64, 64);
  assert.deepEqual(after(CENTRED, null), fallen);
  assert.ok(Math.abs(after(FULL, null).vxMmS - fallen.vxMmS - 20_000) < 40);
  assert.ok(Math.abs(after(FULL, (step) => step.standard()).vxMmS - 30_020_000) < 40);
  assert.deepEqual(
    after(FULL, (step) => step.withGravity(step.standard())),
    after(FULL, null),
  );
  const pulls = [];
  after(FULL, (step) => pulls.push(step.gravityMS2) && step.standard());
  assertNear(pulls[0], [-EARTH_M3_S2 / 7e6 ** 2, 0], 1e-9);
});

test("a path comes to the periapsis when the elements say, and ends at a world", () => {
  const earth = mass(1n, EARTH_M3_S2, 0, 0, 0, 0, 6e6);
  const sources = new Sources([earth], 1e-7);
  for (const [vxMS, vyMS] of [
    [1000, 5000],
    [-2000, -4000],
    [-6000, 3000],
  ]) {
    const probe = mass(2n, null, 2e7, 0, vxMS, vyMS);
    const orbit = sources.orbitOf(probe);
    const { xM, yM } = sources.pathOf(probe, 1e5).at(orbit.timeToPeriapsisS) ?? { xM: 0, yM: 0 };
    const isClear = orbit.periapsisM > 6e6;
    const nearestM = isClear ? orbit.periapsisM : 0;
    assertNear(
      [xM, yM],
      [nearestM * Math.cos(orbit.periapsisAngleRad), nearestM * Math.sin(orbit.periapsisAngleRad)],
      20,
    );
    assert.deepEqual([orbit.primary, orbit.isClockwise, orbit.periodS === null], [earth, vyMS < 0, vxMS === -6000]);
    assert.equal(sources.pathOf(probe, 1e5).reaches, isClear ? null : earth);
  }
  assert.ok(sources.pathOf(mass(2n, null, 7e6, 0, 0, 7500), Infinity).isTooLong);
});

test("a primary is the source whose sphere of influence a body is in", () => {
  const worlds = [
    mass(1n, 1.327e20, 0, 0, 0, 0),
    mass(2n, EARTH_M3_S2, 1.496e11, 0, 0, 29785),
    mass(3n, 4.9e12, 1.496e11, 3.84e8, -1020, 29785),
  ];
  const probes = [7e6, 3.4e8, -6e8, -1.5e9, 1e14].map((yM) => mass(9n, null, 1.496e11, yM, 0, 0));
  const sources = new Sources(worlds, 1e-7);
  const primaries = [...worlds, ...probes].map((it) => sources.primaryOf(it)?.id);
  assert.deepEqual(primaries, [undefined, 1n, 2n, 2n, 3n, 2n, 1n, undefined]);
});

test("a path that only grazes a world ends on its surface", () => {
  const sources = new Sources([mass(1n, EARTH_M3_S2, 0, 0, 0, 0, 6e6)], 1e-7);
  for (let apoapsisM = 8e6; apoapsisM < 9e6; apoapsisM += 5e4) {
    for (const periapsisM of [6e6 - 20, 6e6 + 20]) {
      const speedMS = Math.sqrt((2 * EARTH_M3_S2 * periapsisM) / (apoapsisM * (apoapsisM + periapsisM)));
      const path = sources.pathOf(mass(2n, null, apoapsisM, 0, 0, speedMS), 5000);
      assert.equal(path.reaches !== null, periapsisM < 6e6);
      const { xM, yM } = path.points.at(-1);
      assert.ok(!path.reaches || Math.abs(Math.hypot(xM, yM) - 6e6) < 0.01);
    }
  }
});

test("a source's core is half its least width", () => {
  const part = (shape) => ({ shape });
  const triangle = part({
    kind: "polygon",
    pointsM: [
      [0, 0],
      [40, 0],
      [0, 30],
    ],
  });
  assert.equal(thicknessM([part({ kind: "box", widthM: 1000, heightM: 100 })]), 100);
  assert.equal(thicknessM([triangle, part({ kind: "capsule", lengthM: 9, radiusM: 20 })]), 24);
});
