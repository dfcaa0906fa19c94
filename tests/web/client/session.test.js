// A session against a pretend server, on a pretend clock.

import assert from "node:assert/strict";
import { test } from "node:test";

import { ServerClock } from "../../../server/web/client/clock.js";
import { encodeReport, encodeViews } from "../../../server/web/client/encode.js";
import { Client, StigmaError } from "../../../server/web/client/index.js";
import { Schema } from "../../../server/web/client/schema.js";
import { Session } from "../../../server/web/client/session.js";
import { near } from "./golden.js";
import { FAR, FAR_MM, FULL, HANDLING, TICK_MS, delta, entry, schema, sight, update, welcome } from "./messages.js";

const shift = (baseline, fields) => ({ corrections: [{ slot: 1, baseline, delta: delta(fields) }] });

/** A ship and a rock that moves at 64 m/s, far out. */
function join(session = new Session(schema, 30_000), nowMs = 0) {
  const link = session.pollDial(nowMs);
  session.handleMessage(link, welcome, nowMs);
  const ship = { id: 1n, handling: HANDLING };
  session.handleMessage(link, sight({ entered: [entry(0, 1n, {}), entry(1, 2n, { vxMmS: 64_000 })], ship }), nowMs);
  return session;
}

const rockM = (session, nowMs) => session.frame(nowMs).bodies.get(2n).place.xFrom(FAR);
const exactMm = (session, tick) => session.active.remote.replica.bodies.get(2n).at(tick, 64).xMm - FAR_MM;

test("a frame falls between ticks, to a fraction of a millimetre at any distance", () => {
  const session = join();
  near(rockM(session, 2.25 * TICK_MS), 2.25, 1e-6);
  assert.equal(session.frame(3 * TICK_MS).bodies.get(2n).components.hp, 9);
});

test("components are matched by name and version, and those of a later build are passed over", () => {
  const session = new Session(schema, 30_000);
  const link = session.pollDial(0);
  const components = [{ name: "shield", version: 1 }, ...welcome.components];
  session.handleMessage(link, { ...welcome, components }, 0);
  const values = [0, 1].map((tag) => [tag, Uint8Array.of(tag + 7)]);
  session.handleMessage(link, sight({ entered: [{ ...entry(0, 1n, {}), components: values }] }), 0);
  assert.deepEqual({ ...session.frame(TICK_MS).bodies.get(1n).components }, { hp: 8 });
});

test("a correction glides, and a teleport does not", () => {
  const session = join();
  rockM(session, 8 * TICK_MS);
  session.handleUpdate(session.active, update(1, 8, shift(1, { xMm: 10_000n })), 8 * TICK_MS);
  near(rockM(session, 8 * TICK_MS), 8, 1e-6);
  near(rockM(session, 8 * TICK_MS + 80), 8 + 5.12 + 10 * (1 - 1 / Math.E), 1e-3);
  session.handleUpdate(session.active, update(2, 16, shift(1, { xMm: 500_000n })), 16 * TICK_MS);
  near(rockM(session, 16 * TICK_MS), 526, 1e-6);
});

test("each kind of baseline gives the motion that the protocol says", () => {
  const session = join();
  session.handleUpdate(session.active, update(1, 10, shift(5, { vxMmS: 64_000 })), 0);
  assert.equal(exactMm(session, 10), 6000n + 8000n);
  session.handleUpdate(session.active, update(2, 20, shift(16 + 20, { xMm: 7n })), 0);
  assert.equal(exactMm(session, 20), 20_007n);
  session.handleUpdate(session.active, update(3, 30, shift(0, { xMm: FAR_MM })), 0);
  assert.equal(exactMm(session, 99), 0n);
  assert.throws(() => session.handleUpdate(session.active, update(4, 40, shift(16 + 5, {})), 0), /no baseline/);
});

test("a late update neither counts, nor revives a body, nor moves the next in its slot", () => {
  const session = join();
  session.handleUpdate(session.active, update(3, 4), 0);
  session.handleUpdate(session.active, update(2, 3, shift(1, { xMm: 5n })), 0);
  assert.equal(exactMm(session, 0), 0n);
  session.handleMessage(session.active, sight({ tick: 9, left: [1], entered: [entry(1, 3n, {})] }), 0);
  session.handleUpdate(session.active, update(4, 8, shift(1, { xMm: 5n })), 0);
  const { bodies } = session.frame(0);
  assert.deepEqual([[...bodies.keys()], bodies.get(3n).place.xMm], [[1n, 3n], FAR_MM]);
  for (const [number, missed] of [
    [5, 0b1100],
    [37, 2 ** 31 - 1],
    [70, 2 ** 32 - 1],
    [71, 2 ** 32 - 2],
  ]) {
    session.handleUpdate(session.active, update(number, number + 10), 0);
    assert.equal(session.active.remote.replica.receipt.missed, missed);
  }
});

test("a server that contradicts itself is an error", () => {
  const change = (subject, component) => sight({ changes: [{ subject, component, value: Uint8Array.of(1) }] });
  for (const message of [
    welcome,
    sight({ left: [7] }),
    sight({ entered: [entry(0, 5n, {})] }),
    change(7, 0),
    change("node", 3),
  ]) {
    const session = join();
    assert.throws(() => session.handleMessage(session.active, message, 0), StigmaError);
  }
});

test("the ship answers at once, smoothly, and the server's agreement moves nothing", () => {
  const session = join();
  session.frame(0);
  session.moveControls({ helm: FULL }, 0);
  for (let ms = 7; ms < 500; ms += 7) near(session.frame(ms).ship.place.xFrom(FAR), 10 * (ms / 1000) ** 2, 0.03);
  const before = session.frame(500).ship.place.xFrom(FAR);
  const agreed = [{ slot: 0, baseline: 1, delta: delta({ xMm: 2500n, vxMmS: 10_000 }) }];
  session.handleUpdate(session.active, update(1, 32, { inputNumber: 1, corrections: agreed }), 500);
  near(session.frame(500).ship.place.xFrom(FAR), before, 1e-6);
  near(session.frame(1000).ship.vxMS, 20, 0.05);
  session.stepper = ({ standard, components }) => ({ ...standard(), vyMmS: 1000 * components.hp });
  assert.equal(session.frame(1010).ship.vyMS, 9);
});

test("an input is repeated ever less often until it is confirmed", () => {
  const session = join();
  session.moveControls({ helm: FULL }, 0);
  const sentMs = (from, to) =>
    Array.from({ length: to - from }, (_, at) => from + at).filter((ms) => session.pollReport(session.active, ms));
  assert.deepEqual(sentMs(0, 1000), [0, 120, 360, 660, 960]);
  session.handleUpdate(session.active, update(1, 64, { inputNumber: 1 }), 1000);
  assert.deepEqual(sentMs(1000, 2300), [1260, 1760, 2260]);
});

test("a new connection gets the held controls and the views again, and the old picture stays until it has its own", () => {
  const [session, views] = [join(), encodeViews([{ centre: 2n, rangeM: 5 }])];
  session.views = views;
  session.moveControls({ helm: FULL }, 0);
  session.moveControls({ own: Uint8Array.of(1) }, 0);
  assert.deepEqual(session.pollRequest(session.active, 0), views);
  session.handleEnd(session.active, new StigmaError("lost", "cut"), 0);
  assert.deepEqual(
    [session.isPlaying, session.pollReport(session.active, 900), session.frame(900).bodies.size],
    [false, null, 2],
  );

  join(session, 1000);
  const inputs = [{ tick: 0, lagTicks: 0, helm: FULL, own: Uint8Array.of(1) }];
  assert.deepEqual(
    session.pollReport(session.active, 1000),
    encodeReport({ receipt: { sights: 1, update: 0, missed: 0 }, inputNumber: 1, inputs }),
  );
  assert.deepEqual([session.isPlaying, session.pollRequest(session.active, 1000)], [true, views]);
});

test("notices that are not taken, and messages that are not sent, are bounded", () => {
  const session = join();
  const notice = Uint8Array.from([0xfb, 0x60, 0xea, ...new Uint8Array(60_000)]);
  session.handleMessage(session.active, sight({ numbering: { series: 1n, sinceTick: 0, next: 0 } }), 0);
  for (let count = 0; count < 100; count++) session.handleMessage(session.active, sight({ notices: [notice] }), 0);
  assert.deepEqual([session.notices.take().length, session.notices.dropped, session.notices.take()], [69, 31, []]);
  assert.throws(() => Array.from({ length: 257 }, () => session.messages.push(notice)), { kind: "busy" });
});

test("the clock follows a server through jitter, a slowdown and a pause, and stops in silence", () => {
  let [server, nowMs] = [2 ** 32 - 900, 0];
  const clock = new ServerClock(64, server - 9, 100, nowMs);
  for (const [speed, toldPercent, lostTicks] of [
    [1, 0, 0],
    [0.4, 60, 0],
    [1, 0, 40],
    [1.002, 0, 0],
  ]) {
    server -= lostTicks;
    let shown = clock.now(nowMs);
    for (let frame = 0; frame < 1000; frame++) {
      [nowMs, server] = [nowMs + 10, server + 0.64 * speed];
      const ageS = 0.05 + ((frame * 7919) % 41) / 1000;
      if (frame % 5 === 0) clock.handleUpdate(Math.round(server - ageS * 64 * speed), toldPercent, 100, nowMs);
      const step = clock.now(nowMs) - shown;
      assert.ok(step >= 0 && (frame < 300 || Math.abs(step / (0.64 * speed) - 1) < 0.15), `${step} at ${frame}`);
      shown += step;
    }
    near(shown, server, 1.5);
  }
  near(clock.now(nowMs + 60_000), server + 61, 2);
});

test("where there is no WebTransport, connecting says so", async () => {
  await assert.rejects(Client.connect("http://127.0.0.1:1"), { kind: "unsupported" });
});

test("a large component keeps its old value until its last piece has come", () => {
  const components = [{ name: "map", version: 1, type: "bytes" }];
  const session = new Session(new Schema({ components, types: {} }), 30_000);
  const link = session.pollDial(0);
  session.handleMessage(link, { ...welcome, components }, 0);
  const say = (offset, ...bytes) => {
    const piece = { subject: "node", component: 0, totalBytes: 3, offset, bytes: Uint8Array.from(bytes) };
    session.handleMessage(link, sight({ pieces: [piece] }), 0);
    return link.remote.replica.node.values.map?.join();
  };
  assert.deepEqual(
    [say(0, 2, 7), say(2, 8), say(0, 2), say(0, 2, 5), say(2, 6)],
    [undefined, "7,8", "7,8", "7,8", "5,6"],
  );
  assert.throws(() => say(1, 0), { kind: "protocol" });
});
