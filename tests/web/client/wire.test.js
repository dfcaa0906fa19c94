import assert from "node:assert/strict";
import { test } from "node:test";

import { Deframer, decodeMessage, decodeUpdate } from "../../../server/web/client/decode.js";
import * as encode from "../../../server/web/client/encode.js";
import { Place, StigmaError, coast } from "../../../server/web/client/index.js";
import { STILL, steer } from "../../../server/web/client/motion.js";
import { bytes, dice, golden, motion } from "./golden.js";
import { delta } from "./messages.js";

const key = new Uint8Array(16).fill(7);
const guest = { name: "Ada", key, isResuming: false, token: null, game: null, node: null };
const part = (shape) => ({ id: 0, shape, positionM: [0, 0], angleRad: 0, layer: null, densityKgM2: null });

const SENT = {
  hello: encode.encodeHello(guest),
  hello_again: encode.encodeHello({
    name: "",
    key,
    isResuming: true,
    token: "t",
    game: { name: "go", version: 300 },
    node: 3,
    isSpectator: true,
  }),
  views: encode.encodeViews([
    { centre: "ship", rangeM: 0.1 },
    { centre: Place.at(1n, -1n), rangeM: 0.001 },
  ]),
  game: encode.encodeGameMessage(5, Uint8Array.of(9)),
  ask_audit: encode.encodeAudit(),
  view_bodies: encode.encodeViewBodies(10_000),
  ping: encode.encodePing(),
  operator: encode.encodeOperator("t"),
  report: encode.encodeReport({
    receipt: { sights: 1, update: 9, missed: 2 },
    inputNumber: 6,
    inputs: [{ tick: 70_000, lagTicks: 3, helm: { forward: 127, left: 0, turn: -127 }, own: Uint8Array.of(1) }],
  }),
};

const RECEIVED = {
  welcome: {
    type: "welcome",
    tickRate: 64,
    tick: 1000,
    player: 5n,
    isResumed: false,
    game: { name: "go", version: 1 },
    components: [{ name: "hp", version: 2 }],
    node: 3,
    progress: { stay: 9, inputNumber: 4, messageNumber: 6 },
    gravityCutoffMS2: 0.5,
  },
  sight: {
    type: "sight",
    tick: 7,
    left: [],
    origin: delta({ xMm: 1n << 40n }),
    entered: [
      {
        slot: 3,
        id: 9n,
        name: "Ada",
        parts: [part({ kind: "circle", radiusM: 0.5 })],
        centreOfMassM: [0, 0],
        gravityM3S2: 2,
        collider: { layer: 2, ignores: 4n, massLog2: -3, isTrigger: false },
        carrierId: 8n,
        joints: [
          {
            id: 6n,
            kind: "rope",
            other: 10n,
            anchorsM: [
              [0.001, 0],
              [0, -0.001],
            ],
            lengthM: 0.01,
          },
        ],
        motion: delta({ yMm: -1n, vxMmS: 100, vyMmS: -200, spinRadS: 0.5 }),
        fall: { primary: null, fraction: [1, -2] },
        components: [[0, Uint8Array.of(100)]],
      },
    ],
    refits: [
      {
        slot: 3,
        removed: [4],
        added: [{ ...part({ kind: "circle", radiusM: 0.001 }), id: 5, positionM: [0.001, 0], layer: 3 }],
        collider: { layer: 0, ignores: 0n, massLog2: null, isTrigger: true },
        joints: [],
      },
    ],
    patches: [{ subject: "player", component: 0, splices: [{ kept: 2, removed: 1, bytes: Uint8Array.of(9) }] }],
    changes: [{ subject: 3, component: 0, value: null }],
    pieces: [{ subject: "node", component: 0, totalBytes: 3, offset: 0, bytes: Uint8Array.of(7, 8) }],
    ship: {
      id: 9n,
      handling: { accelerationMS2: 20, spinRadS: 3, spinChangeRadS2: 12 },
      massKg: 2,
      inertiaKgM2: 1,
      parent: 8n,
    },
    swarms: [{ motion: { ...STILL, xMm: 1n, vyMmS: 1 }, radiusM: 0.002, bodies: 8 }],
    messagesConfirmed: 6,
    numbering: { series: 11n, sinceTick: 2, next: 4 },
    notices: [Uint8Array.of(1, 2)],
  },
  audit: { type: "audit", tick: 7, bodies: [{ slot: 3, id: 9n, motion: null, quiet: [] }] },
  pong: { type: "pong", roundTripMs: 1.5 },
  elsewhere: {
    type: "elsewhere",
    address: { quic: "b:1", url: "https://b:1/", certificateSha256: new Uint8Array(32).fill(0xcd), httpUrl: "/b" },
  },
  others: {
    type: "others",
    addresses: [{ quic: "b:1", url: "https://b:1/", certificateSha256: new Uint8Array(32).fill(0xcd), httpUrl: "/b" }],
  },
  update: {
    number: 2,
    tick: 11,
    inputNumber: 5,
    slowdownPercent: 0,
    corrections: [
      { slot: 3, baseline: 20, delta: delta({ xMm: 1n, yMm: -2n, vyMmS: 300 }) },
      { slot: 4, baseline: 3, delta: delta({ angle: 1n, spinRadS: -2 }) },
    ],
    falls: [{ slot: 5, baseline: 0, delta: delta({}), primary: { id: 9n, gravityM3S2: 2 }, fraction: [-128, 3] }],
    centres: [{ slot: 4, centreOfMassM: [1, -2] }],
  },
};

const decoderOf = (name) => (name === "update" ? decodeUpdate : decodeMessage);

test("every golden message is written or read to the byte", () => {
  for (const [name, hex] of Object.entries(golden.messages)) {
    if (name in SENT) assert.deepEqual(SENT[name], bytes(hex), name);
    else assert.deepEqual(decoderOf(name)(bytes(hex)), RECEIVED[name], name);
  }
});

test("every golden shape is read", () => {
  const expected = {
    box: part({ kind: "box", widthM: 0.001, heightM: 0.002 }),
    capsule: part({ kind: "capsule", lengthM: 0.001, radiusM: 0.002 }),
    polygon: part({
      kind: "polygon",
      pointsM: [
        [0, 0],
        [0.001, 0],
        [0, -0.001],
      ],
    }),
    parts: { ...part({ kind: "circle", radiusM: 0.001 }), id: 2, positionM: [0.003, 0.004] },
  };
  for (const [name, hex] of Object.entries(golden.shapes)) {
    const sight = decodeMessage(bytes(golden.messages.sight.replace("00 00 fbe803", hex)));
    const { parts } = sight.entered[0];
    if (name === "room")
      assert.deepEqual(
        parts.map((it) => it.layer),
        [1, null, null, null, null],
      );
    else assert.deepEqual(parts, [expected[name]]);
  }
});

test("bodies coast and ships are steered to their golden motions", () => {
  assert.ok(golden.coasting.length > 0 && golden.steering.length > 0);
  for (const { rate, from, to, start, end } of golden.coasting) {
    assert.deepEqual(coast(motion(start), from, to, rate), motion(end), start);
  }
  for (const { rate, from, to, helm, start, end } of golden.steering) {
    let now = motion(start);
    for (let tick = from; tick < to; tick++) now = steer(now, tick, rate, helm, RECEIVED.sight.ship.handling);
    assert.deepEqual(now, motion(end), start);
  }
});

test("places a millimetre apart stay so at the edge of the universe", () => {
  for (const mm of [0n, -1n, 2n ** 32n - 1n, 2n ** 53n + 1n, 9_199_999_999_999_999_999n, -9_000_000_000_000_000_001n]) {
    const [here, there] = [Place.at(mm, -mm), Place.at(mm + 1n, -mm - 7n)];
    assert.deepEqual([there.xFrom(here), there.yFrom(here), here.xMm, here.yMm], [0.001, -0.007, mm, -mm]);
    const far = here.moved(-1e9, 0.25);
    assert.deepEqual([far.xMm, far.yMm], [mm - 10n ** 12n, 250n - mm]);
  }
});

test("a message that is cut short, too long or damaged is refused or read, and nothing else", () => {
  const roll = dice(1);
  for (const name of Object.keys(RECEIVED)) {
    const [whole, decode] = [[...bytes(golden.messages[name])], decoderOf(name)];
    assert.throws(() => decode(Uint8Array.from([...whole, 0])), StigmaError);
    for (let end = 0; end < whole.length; end++)
      assert.throws(() => decode(Uint8Array.from(whole.slice(0, end))), StigmaError);
    for (let round = 0; round < 3000; round++) {
      const damaged = whole.toSpliced(roll(whole.length), roll(2), roll(2) ? 250 + roll(6) : roll(256));
      try {
        decode(Uint8Array.from(damaged));
      } catch (error) {
        assert.equal(error.kind, "protocol", error.stack);
      }
    }
  }
  assert.throws(() => decodeUpdate(bytes("01 01 01 00 fdffffffffffff0f00")), /ends too soon/);
  assert.throws(() => decodeUpdate(bytes(golden.messages.update.replace(/0{14}c0/, "000000000000f87f"))), /not finite/);
});

test("a layer, a material, a joint, a mass or a centre that cannot be is refused", () => {
  for (const [name, good, bad, complaint] of [
    ["sight", "02 04 01fd", "40 04 01fd", /layer is not under 64/],
    ["sight", "00 02 03 00 00", "00 03 03 00 00", /material/],
    ["sight", "06 04 0a", "06 06 0a", /joint is of an unknown kind/],
    ["sight", "000000000000f03f 01 08", "0000000000000000 01 08", /not above zero/],
    ["update", "04 000000000000f03f", "04 000000000000f07f", /not finite/],
  ]) {
    assert.throws(() => decoderOf(name)(bytes(golden.messages[name].replace(good, bad))), complaint);
  }
});

test("a stream is cut into the same messages wherever its chunks end", () => {
  const messages = Object.values(golden.messages).map(bytes);
  const stream = Uint8Array.from(messages.flatMap((message) => [...encode.framed(message)]));
  for (const size of [1, 3, 5, 64, stream.length]) {
    const [deframer, found] = [new Deframer(), []];
    for (let at = 0; at < stream.length; at += size) found.push(...deframer.take(stream.subarray(at, at + size)));
    assert.deepEqual(found, messages);
  }
  assert.throws(() => [...new Deframer().take(bytes("ffffffff"))], /4294967295 bytes/);
});

test("what a server would refuse is not sent", () => {
  for (const name of ["é".repeat(33), "two\nlines", "\u202eadA"]) {
    assert.throws(() => encode.encodeHello({ ...guest, name }), RangeError);
  }
  assert.throws(() => encode.encodeViews(Array(5).fill({ centre: "ship", rangeM: 1 })), RangeError);
  assert.throws(() => encode.encodeViews([{ centre: "ship", rangeM: NaN }]), RangeError);
  assert.throws(() => encode.checkGameMessage(new Uint8Array(4097)), RangeError);
  const widest = encode.encodeViews([{ centre: { xMm: 1n << 70n, yMm: 0n }, rangeM: Infinity }]);
  assert.deepEqual(widest, bytes("01 01 02 fd0000303b83ee59ff 00 fd0000303b83ee59ff"), "both are cut to the universe");
});
