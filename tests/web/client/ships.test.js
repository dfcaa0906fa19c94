// Built ships: refits, patches, centres of mass, joints, thrusters and ramming.

import assert from "node:assert/strict";
import { test } from "node:test";

import { coast, steer } from "../../../server/web/client/motion.js";
import { Propulsion, thrustersOf } from "../../../server/web/client/thrusters.js";
import { assertNearMotion, golden, motion, near } from "./golden.js";
import { CENTRED, FAR, FAR_MM, FULL, HANDLING, TICK_MS, delta, update } from "./messages.js";
import { FLOOR, body, box, collider, disc, join, play, say, tagged } from "./yard.js";

const refit = (fields) => ({
  refits: [{ slot: 2, removed: [], added: [], collider: collider(10), joints: null, ...fields }],
});
const row = () => [0, 1, 2].map((id) => box(id, 2, 2, 2 * id));
const withHulk = (fields, motion) => join([body(1, [disc(1)], { yMm: 50_000n }), body(2, row(), motion, fields)]);
const hulkOf = (session, nowMs = 0) => session.frame(nowMs).bodies.get(2n);

test("a refit removes, replaces and appends parts, and only a new shape makes a new body", () => {
  const session = withHulk();
  const before = hulkOf(session);
  say(session, refit({ collider: collider(3) }));
  assert.equal(hulkOf(session), before);
  assert.equal(before.collider.massLog2, 3);
  const [floor, wing] = [box(1, 2, 2, 2, 0, FLOOR), box(7, 2, 2, 20)];
  say(session, refit({ removed: [0], added: [wing, floor] }));
  const after = hulkOf(session);
  assert.deepEqual([after.parts, before.parts], [[floor, row()[2], wing], row()]);
  near(after.radiusM, Math.hypot(21, 1), 1e-9);
});

test("a refit of nothing, to nothing or to too much is an error", () => {
  const added = Array.from({ length: 1025 }, (_, id) => box(id, 1, 1));
  for (const fields of [{ slot: 9 }, { removed: [0, 1, 2] }, { added }]) {
    assert.throws(() => say(withHulk(), refit(fields)), { kind: "protocol" });
  }
});

test("a patch splices a component's bytes, and one that does not fit is an error", () => {
  const laden = () => withHulk({ components: tagged({ cargo: [1, 2, 3, 4, 5] }) });
  const splice = (kept, removed, ...bytes) => ({ kept, removed, bytes: Uint8Array.from(bytes) });
  const patch = (splices, fields) => ({ patches: [{ subject: 2, component: 0, splices, ...fields }] });
  const session = laden();
  say(session, patch([splice(0, 1, 6), splice(1, 1, 8, 9, 7), splice(1, 1)]));
  assert.deepEqual(hulkOf(session).components.cargo, [1, 8, 9, 7, 3, 5]);
  for (const [bad, complaint] of [
    [patch([splice(7, 0)]), /past the end/],
    [patch([splice(3, 0), splice(2, 2)]), /past the end/],
    [patch([{ kept: 0, removed: 0, bytes: new Uint8Array(8 << 20) }]), /over 8 MiB/],
    [patch([], { component: 1 }), /not there/],
    [patch([], { subject: 9 }), /not in view/],
  ]) {
    assert.throws(() => say(laden(), bad), { kind: "protocol", message: complaint });
  }
});

test("each kept motion has its own centre of mass", () => {
  const session = withHulk({ centreOfMassM: [2, 0] });
  const centreAfter = (tick, baseline, centreOfMassM) => {
    const centres = centreOfMassM ? [{ slot: 2, centreOfMassM }] : [];
    const corrections = [{ slot: 2, baseline, delta: delta({}) }];
    session.handleUpdate(session.active, update(tick, tick, { corrections, centres }), 0);
    return hulkOf(session).centreOfMassM[0];
  };
  assert.deepEqual(
    [centreAfter(1, 1, [3, 0]), centreAfter(2, 16 + 2), centreAfter(3, 16 + 2), centreAfter(4, 1), centreAfter(5, 0)],
    [3, 2, 3, 3, 0],
  );
});

test("a hull stays where it was drawn when its centre of mass moves, and its glide goes on", () => {
  const session = withHulk({ centreOfMassM: [2, 0] }, { angle: 1n << 62n });
  const correct = (tick, fields, centres = []) => {
    const corrections = [{ slot: 2, baseline: 1, delta: delta(fields) }];
    session.handleUpdate(session.active, update(tick, tick, { corrections, centres }), tick * TICK_MS);
  };
  const nose = (tick) => hulkOf(session, tick * TICK_MS).placeOf([4, 0]);
  nose(8);
  correct(8, { xMm: 10_000n });
  const before = nose(9);
  near(before.xFrom(FAR), 10 * (1 - Math.exp(-TICK_MS / 80)), 1e-3);
  say(session, refit({ removed: [0] }));
  correct(9, { yMm: 1000n }, [{ slot: 2, centreOfMassM: [3, 0] }]);
  near(Math.hypot(nose(9).xFrom(before), nose(9).yFrom(before)), 0, 1e-6);
  near(nose(10).xFrom(FAR), 10 * (1 - Math.exp((-2 * TICK_MS) / 80)), 1e-3);
  near(nose(10).yFrom(FAR), 2, 1e-6);
});

test("a frame has each joint once, between its bodies as they are drawn, while both are in view", () => {
  const rope = (other, ...anchorsM) => ({ id: 5n, kind: "rope", other, anchorsM, lengthM: 30 });
  const session = join([
    body(1, [disc(1)], {}, { joints: [rope(2n, [1, 0], [4, 0])] }),
    body(2, row(), { xMm: 20_000n, angle: 1n << 62n }, { centreOfMassM: [2, 0], joints: [rope(1n, [4, 0], [1, 0])] }),
  ]);
  const [joint, ...others] = session.frame(0).joints();
  assert.deepEqual([joint.kind, joint.lengthM, joint.bodies.map((it) => it.id), others], ["rope", 30, [1n, 2n], []]);
  assert.deepEqual(
    joint.anchors.flatMap((it) => [it.xMm - FAR_MM, it.yMm]),
    [1000n, 0n, 20_000n, 2000n],
  );
  say(session, refit({ joints: [] }));
  assert.deepEqual(hulkOf(session).joints, []);
  say(session, { left: [2] });
  assert.deepEqual(session.frame(0).joints(), []);
});

test("ships fly by their thrusters to their golden motions", () => {
  assert.ok(golden.thrusting.length > 0);
  for (const { rate, from, to, helm, start, end, thrusters, mass_kg, inertia_kg_m2 } of golden.thrusting) {
    const all = thrustersOf({ "stigma-thruster": new Map(thrusters.entries()) });
    const propulsion = new Propulsion(all, [0, 0], mass_kg, inertia_kg_m2);
    let now = motion(start);
    for (let tick = from; tick < to; tick++) now = propulsion.steer(now, tick, rate, helm, HANDLING);
    assertNearMotion(now, motion(end));
  }
});

test("the ship is predicted by the thrusters that it has, and coasts with none left", () => {
  const thrusters = (...ids) =>
    tagged({ "stigma-thruster": new Map(ids.map((id) => [id, { point_mm: [-1000, 0], force_n: [2048, 0] }])) });
  for (const [ids, speedMS] of [
    [[3, 4], 2],
    [[3], 1],
    [[], 0],
  ]) {
    const session = join([body(1, row(), {}, { components: thrusters(...ids) })]);
    session.moveControls({ helm: FULL }, 0);
    const { ship, throttles } = session.frame(500);
    near(ship.vxMS, speedMS, 0.02);
    assert.deepEqual([...throttles.keys()], ids);
    for (const throttle of throttles.values()) near(throttle, 1, 1e-3);
  }
});

test("a game's own step is given the ship's masses and what is nearby", () => {
  const rock = (id, xMm, vxMmS = 0) => body(id, [disc(5)], { xMm, vxMmS });
  const entered = [body(1, [disc(1)]), rock(4, 50_000n, 64_000), rock(3, 900_000n), rock(2, 900_000n, -9_000_000)];
  const session = join(entered, { massKg: 7, inertiaKgM2: 9 });
  // The first frame looks at every body, and the next at those that were drawn nearby.
  for (const nowMs of [8 * TICK_MS, 9 * TICK_MS]) {
    const steps = [];
    session.stepper = (step) => steps.push(step) && step.standard();
    session.frame(nowMs);
    const { massKg, inertiaKgM2, gravityMS2, isAboard, nearby } = steps[2];
    assert.deepEqual([massKg, inertiaKgM2, gravityMS2, isAboard], [7, 9, [0, 0], false]);
    assert.deepEqual([nearby().map((it) => it.id), nearby()[1].motion.xMm - FAR_MM], [[2n, 4n], 52_000n]);
  }
});

const WALL_MM = 40_000n;
const station = (fields, motion) =>
  body(2, [box(0, 2, 40), box(1, 2, 2, 2)], { xMm: WALL_MM + 1000n, ...motion }, { collider: collider(20), ...fields });

test("a ship that rams a station over a 150 ms link is never drawn 20 cm inside it", (t) => {
  const drift = { vxMmS: 30_000_000, vyMmS: -7 };
  for (const hull of [disc(1), box(0, 2, 2)]) {
    for (const [speedMmS, bounce] of [
      [0, 0],
      [20_000, 0.5],
      [80_000, 0.2],
    ]) {
      const advance = (truth, tick, helm) => {
        const [ship, wall] = [steer(truth[1], tick, 64, helm, HANDLING), coast(truth[2], tick, tick + 1, 64)];
        if (ship.xMm > wall.xMm - 2000n) {
          ship.xMm = wall.xMm - 2000n;
          ship.vxMmS = wall.vxMmS - Math.round(bounce * (ship.vxMmS - wall.vxMmS));
        }
        return { 1: ship, 2: wall };
      };
      const entered = [body(1, [hull], { ...drift, vxMmS: drift.vxMmS + speedMmS }), station({}, drift)];
      let deepestM = -Infinity;
      for (const { frame } of play(entered, 320, () => FULL, advance)) {
        deepestM = Math.max(deepestM, frame.ship.place.xFrom(frame.bodies.get(2n).place) + 2);
      }
      t.diagnostic(`a ${hull.shape.kind} from ${speedMmS / 1000} m/s: ${deepestM.toFixed(3)} m`);
      assert.ok(deepestM > -0.5 && deepestM < 0.2, `${deepestM} m`);
    }
  }
});

test("the predicted ship passes what is light, a trigger, ignored, its parent or joined to it", () => {
  const isStopped = (ours, theirs, told) => {
    const session = join([body(1, [disc(1)], { vxMmS: 100_000 }, ours), station(theirs)], told);
    session.moveControls({ helm: CENTRED }, 0);
    return session.frame(600).ship.place.xMm < FAR_MM + WALL_MM;
  };
  const rope = {
    id: 1n,
    kind: "rope",
    other: 2n,
    anchorsM: [
      [0, 0],
      [0, 0],
    ],
    lengthM: 99,
  };
  const overFloors = { collider: collider(10, 1n << BigInt(FLOOR)) };
  assert.ok(isStopped() && isStopped(overFloors) && isStopped({}, { collider: collider(9) }));
  assert.ok(!isStopped({}, { collider: collider(8) }));
  assert.ok(!isStopped({}, { collider: collider(null) }));
  assert.ok(!isStopped({}, { collider: collider(20, 1n) }));
  assert.ok(!isStopped(overFloors, { parts: [box(0, 2, 40, 0, 0, FLOOR)] }));
  assert.ok(!isStopped({}, {}, { parent: 2n }));
  assert.ok(!isStopped({ joints: [rope] }));
});

test("the ship stops hull to hull, however the two are turned and wherever their centres of mass are", () => {
  const [quarter, centreOfMassM] = [1n << 62n, [1, 3]];
  const session = join([
    body(1, [box(0, 4, 10)], { vxMmS: 100_000, angle: quarter }, { centreOfMassM }),
    body(2, [box(0, 60, 2)], { xMm: WALL_MM, angle: 3n * quarter }, { centreOfMassM, collider: collider(20) }),
  ]);
  const { ship } = session.frame(600);
  // The ship reaches 8 m ahead of its centre of mass, and the wall's face is 4 m before its own.
  near(ship.place.xFrom(FAR), 40 - 4 - 8, 0.03);
  near(ship.vxMS, 0, 1e-3);
});
