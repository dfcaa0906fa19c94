// Built bodies for a pretend server, and a link to it with a delay.

import { STILL } from "../../../server/web/client/motion.js";
import { Schema } from "../../../server/web/client/schema.js";
import { Session } from "../../../server/web/client/session.js";
import { CENTRED, FAR_MM, HANDLING, TICK_MS, delta, entry, sight, update, welcome } from "./messages.js";

export const FLOOR = 1;
export const GAIT = { speedMS: 4, gripMS2: 30, spinRadS: 5 };
const pair = (type) => ({ tuple: [type, type] });
const struct = (fields) => ({ struct: Object.entries(fields) });
const components = Object.entries({
  cargo: { list: "u8" },
  "stigma-thruster": { map: ["u32", struct({ point_mm: pair("i64"), force_n: pair("f64") })] },
  "stigma-gait": struct({ speed_m_s: "f64", grip_m_s2: "f64", spin_rad_s: "f64" }),
}).map(([name, type]) => ({ name, version: 1, type }));
const schema = new Schema({ components, input: "u8", types: {} });

/** An entry's components, from their values by name. */
export const tagged = (values) =>
  components.flatMap(({ name, type }, tag) => (name in values ? [[tag, schema.encode(type, values[name])]] : []));

export const box = (id, widthM, heightM, xM = 0, yM = 0, layer = null) => ({
  ...{ id, shape: { kind: "box", widthM, heightM }, positionM: [xM, yM], angleRad: 0, layer, densityKgM2: null },
});
export const disc = (radiusM) => ({ ...box(0, 0, 0), shape: { kind: "circle", radiusM } });
export const collider = (massLog2, ignores = 0n) => ({ layer: 0, ignores, massLog2 });

/** A body whose slot is its id. It is far out, unless it is aboard another. */
export function body(id, parts, { xMm = 0n, ...motion } = {}, fields = {}) {
  const placed = { ...motion, xMm: fields.carrierId ? xMm : FAR_MM + xMm };
  return { ...entry(id, BigInt(id), placed), parts, collider: collider(10), components: [], ...fields };
}

export const person = (id, carrier, motion, fields) =>
  body(id, [disc(0.4)], motion, { carrierId: BigInt(carrier), collider: collider(6, 1n << BigInt(FLOOR)), ...fields });

/** A session whose ship is body 1. */
export function join(entered, ship = {}, roundTripMs = 0) {
  const session = new Session(schema, 30_000);
  const link = Object.assign(session.pollDial(0), { roundTripMs });
  session.handleMessage(link, { ...welcome, components }, 0);
  const told = { id: 1n, handling: HANDLING, massKg: 1024, inertiaKgM2: 1024, parent: null, ...ship };
  session.handleMessage(link, sight({ origin: delta({}), entered, ship: told }), 0);
  return session;
}

export const say = (session, fields) =>
  session.handleMessage(session.active, sight({ origin: delta({}), ...fields }), 0);

const ROUND_TRIP_MS = 150;

/**
 * Plays for so many ticks over a slow link, and gives each frame. `advance` takes the server's motions, by id, one tick on.
 * `helmAt` is the player. Every third tick, the server tells of all.
 */
export function* play(entered, ticks, helmAt, advance) {
  const session = join(entered, {}, ROUND_TRIP_MS);
  const truths = [
    Object.fromEntries(entered.map((it) => [it.slot, { ...STILL, ...it.motion, spinRadS: it.motion.spinRadS ?? 0 }])),
  ];
  const [inputs, updates] = [[{ tick: 0, helm: CENTRED, arrivalMs: 0 }], []];
  let applied = 0;
  // The welcome took half of the round trip to come.
  const serverMs = (tick) => tick * TICK_MS - ROUND_TRIP_MS / 2;
  for (let nowMs = 0; truths.length <= ticks; nowMs += 7) {
    for (let tick = truths.length - 1; serverMs(tick + 1) <= nowMs; tick++) {
      while (inputs[applied + 1]?.tick <= tick && inputs[applied + 1].arrivalMs <= serverMs(tick + 1)) applied++;
      truths.push(advance(truths[tick], tick, inputs[applied].helm));
      if (tick % 3 > 0) continue;
      const corrections = Object.entries(truths[tick + 1]).map(([slot, it]) => ({
        slot: +slot,
        baseline: 0,
        delta: it,
      }));
      const centres = entered.map(({ slot, centreOfMassM }) => ({ slot, centreOfMassM }));
      updates.push(update(tick + 1, tick + 1, { inputNumber: applied, corrections, centres }));
    }
    while (updates.length > 0 && serverMs(updates[0].tick) + ROUND_TRIP_MS / 2 <= nowMs) {
      session.handleUpdate(session.active, updates.shift(), nowMs);
    }
    const helm = helmAt(nowMs);
    if (helm !== inputs.at(-1).helm) {
      session.moveControls({ helm }, nowMs);
      const tick = Math.ceil(session.active.remote.clock.ahead(nowMs));
      inputs.push({ tick, helm, arrivalMs: nowMs + ROUND_TRIP_MS / 2 });
    }
    yield { frame: session.frame(nowMs), truths };
  }
}
