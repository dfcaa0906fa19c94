// Passengers: where they are drawn, and how the player's own walk is predicted.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Reader } from "../../../server/web/client/bytes.js";
import { STILL, accelerate, coast } from "../../../server/web/client/motion.js";
import { Outline } from "../../../server/web/client/outline.js";
import { readShape } from "../../../server/web/client/shape.js";
import { walk } from "../../../server/web/client/walk.js";
import { assertNearMotion, bytes, golden, motion } from "./golden.js";
import { CENTRED, FAR_MM, FULL, delta, update } from "./messages.js";
import { FLOOR, GAIT, body, box, collider, disc, join, person, play, say, tagged } from "./yard.js";

const CABIN = [box(0, 20, 8, 0, 0, FLOOR), box(1, 1, 8, 6.5), box(2, 20, 1, 0, 4.5), box(3, 20, 1, 0, -4.5)];
const cabin = (motion) => body(2, CABIN, motion, { centreOfMassM: [1, 0.5] });
const walker = () =>
  person(1, 2, {}, { components: tagged({ "stigma-gait": { speed_m_s: 4, grip_m_s2: 30, spin_rad_s: 5 } }) });

/** Where a body is drawn on the cabin's floor, from nothing but their places. */
function drawnOnFloor({ bodies }, id) {
  const [{ place }, ship] = [bodies.get(id), bodies.get(2n)];
  const [x, y, cos, sin] = [
    place.xFrom(ship.place),
    place.yFrom(ship.place),
    Math.cos(ship.angleRad),
    Math.sin(ship.angleRad),
  ];
  return [x * cos + y * sin + 1, y * cos - x * sin + 0.5];
}

/** It burns and turns in ways that the client cannot foresee. */
const lurch = (ship, tick) => accelerate(ship, tick, 64, [90 * Math.sin(tick / 9), 40], 2 * Math.cos(tick / 17));

test("passengers walk to their golden motions", () => {
  const parts = Reader.whole(bytes(golden.shapes.room), readShape);
  const walls = Outline.of({ parts, collider: collider(0) }, 2n);
  const deck = { walls, radiusM: 0.3, others: [{ centreM: [-2, 0.1], radiusM: 0.3 }] };
  assert.ok(golden.walking.length > 0);
  for (const { rate, from, to, helm, start, end } of golden.walking) {
    let now = motion(start);
    for (let tick = from; tick < to; tick++) now = walk(now, tick, rate, helm, GAIT, deck);
    assertNearMotion(now, motion(end));
  }
});

test("a passenger moves with its carrier, and is audited in the carrier's coordinates", () => {
  const aboard = { xMm: 3000n, yMm: 500n, vxMmS: 1000 };
  const session = join([cabin({ angle: 1n << 62n, vxMmS: 7000, spinRadS: 0.5 }), person(3, 2, aboard)]);
  const { replica } = session.active.remote;
  const expected = { xMm: FAR_MM, yMm: 2000n, vxMmS: 6000, vyMmS: 1000, angle: 1n << 62n, spinRadS: 0.5 };
  assert.deepEqual(replica.bodies.get(3n).at(0, 64), expected);
  const { bodies } = session.frame(0);
  const drawn = bodies.get(3n);
  assert.equal(drawn.carrier, bodies.get(2n));
  assert.deepEqual(drawn.aboard, { xM: 3, yM: 0.5, vxMS: 1, vyMS: 0, angleRad: 0, spinRadS: 0 });
  assert.deepEqual(
    [drawn.place.xMm, drawn.place.yMm, drawn.vxMS.toFixed(3), drawn.vyMS.toFixed(3)],
    [FAR_MM, 2000n, "6.000", "1.000"],
  );
  const wrong = (motion) => {
    const lines = [
      { slot: 2, id: 2n, motion: null, quiet: null },
      { slot: 3, id: 3n, motion, quiet: [] },
    ];
    return replica.check({ tick: 0, bodies: lines }).wrong;
  };
  assert.deepEqual([wrong({ ...STILL, ...aboard }), wrong(expected)], [0, 1]);
});

test("a passenger is not shown while its carrier is out of view, even the player's own", () => {
  const session = join([cabin(), walker(), person(3, 2, { xMm: 3000n })]);
  assert.equal(session.frame(0).bodies.size, 3);
  say(session, { left: [2] });
  assert.deepEqual([session.frame(1).bodies.size, session.frame(1).ship], [0, null]);
  say(session, { entered: [cabin()] });
  assert.deepEqual(drawnOnFloor(session.frame(2), 3n), [3, 0]);
});

test("passengers that carry each other end no frame", () => {
  const session = join([person(1, 3, {}), person(3, 1, {})]);
  assert.equal(session.frame(100).bodies.size, 0);
});

test("one who steps off is drawn through the universe, and one aboard stays put as the centre of mass moves", () => {
  const session = join([cabin(), person(3, 2, { xMm: 3000n }), person(4, 2, {})]);
  const before = session.frame(0).bodies.get(3n).place.xMm;
  say(session, { left: [4], entered: [body(4, [disc(0.4)], { xMm: 9000n })] });
  const corrections = [{ slot: 2, baseline: 1, delta: delta({ xMm: 4000n }) }];
  session.handleUpdate(
    session.active,
    update(1, 1, { corrections, centres: [{ slot: 2, centreOfMassM: [5, 0.5] }] }),
    9,
  );
  const { bodies } = session.frame(20);
  const { carrier, aboard, place } = bodies.get(4n);
  assert.deepEqual([bodies.get(3n).place.xMm, carrier, aboard, place.xMm], [before, null, null, FAR_MM + 9000n]);
});

test("over a 150 ms link, a lurching ship's crew is drawn within 1 cm of their places, and one's own walk within 5 cm", (t) => {
  const others = [{ centreM: [3, 0.3], radiusM: 0.4 }];
  const deck = { walls: Outline.of(cabin(), 1n << BigInt(FLOOR)), radiusM: 0.4, others };
  const advance = (truth, tick, helm) => ({
    1: walk(truth[1], tick, 64, helm, GAIT, deck),
    2: lurch(truth[2], tick),
    3: coast(truth[3], tick, tick + 1, 64),
  });
  const helms = [CENTRED, FULL, FULL, FULL, FULL, { ...FULL, turn: -90 }, { ...CENTRED, left: 127 }, FULL, CENTRED];
  const entered = [cabin({ vxMmS: 30_000_000 }), walker(), person(3, 2, { xMm: 3000n, yMm: 300n })];
  const drawn = [];
  let [crewM, walkM, truths] = [0, 0, []];
  for (const now of play(entered, 400, (nowMs) => helms[Math.floor(nowMs / 600)] ?? CENTRED, advance)) {
    const [x, y] = drawnOnFloor(now.frame, 3n);
    [crewM, truths] = [Math.max(crewM, Math.hypot(x - 3, y - 0.3)), now.truths];
    drawn.push([now.frame.timeTicks, ...drawnOnFloor(now.frame, 1n)]);
  }
  for (const [ticks, x, y] of drawn.filter(([ticks]) => ticks < 399)) {
    const [from, to] = [0, 1].map((more) => truths[Math.floor(ticks) + more][1]);
    const truthM = (key) => (Number(from[key]) + Number(to[key] - from[key]) * (ticks % 1)) / 1000;
    walkM = Math.max(walkM, Math.hypot(x - truthM("xMm"), y - truthM("yMm")));
  }
  t.diagnostic(`the crew is off by ${crewM.toFixed(4)} m, and the walker by ${walkM.toFixed(4)} m`);
  assert.ok(crewM < 0.01 && walkM < 0.05);
  const farthestM = Math.max(...drawn.map(([, x]) => x));
  assert.ok(Math.abs(farthestM - 5.6) < 0.005, `it walks up to the wall, and not to ${farthestM} m`);
});

test("a passenger with no gait is cargo, whatever its handling", () => {
  const session = join([cabin(), person(1, 2, {})]);
  session.moveControls({ helm: FULL }, 0);
  assert.equal(session.frame(500).ship.aboard.xM, 0);
});
