// What a pretend server says, already decoded.

import { Place } from "../../../server/web/client/index.js";
import { STILL } from "../../../server/web/client/motion.js";
import { Schema } from "../../../server/web/client/schema.js";

export const FAR_MM = 9_000_000_000_000_000_001n;
export const FAR = Place.at(FAR_MM, 0n);
export const TICK_MS = 1000 / 64;
export const FULL = { forward: 127, left: 0, turn: 0 };
export const CENTRED = { forward: 0, left: 0, turn: 0 };
export const HANDLING = { accelerationMS2: 20, spinRadS: 3, spinChangeRadS2: 12 };
const components = [{ name: "hp", version: 1, type: "u8" }];
export const schema = new Schema({ components, notice: "bytes", message: "u8", input: "u8", types: {} });
export const welcome = {
  type: "welcome",
  tickRate: 64,
  tick: 0,
  player: 1n,
  isResumed: false,
  components,
  node: 0,
  progress: { stay: 0, inputNumber: 0, messageNumber: 0 },
  gravityCutoffMS2: 1e-7,
};
export const delta = (fields) => ({ ...STILL, spinRadS: null, ...fields });
export const sight = (fields) => ({
  ...{ type: "sight", tick: 0, left: [], origin: delta({ xMm: FAR_MM }), entered: [], changes: [] },
  ...{
    refits: [],
    patches: [],
    pieces: [],
    swarms: null,
    messagesConfirmed: null,
    numbering: null,
    notices: [],
    ...fields,
  },
});
export const entry = (slot, id, motion) => ({
  ...{ slot, id, name: null, parts: [], centreOfMassM: [0, 0], gravityM3S2: null },
  ...{ collider: { layer: 0, ignores: 0n, massLog2: null }, carrierId: null, joints: [] },
  ...{ motion: delta(motion), fall: null, components: [[0, Uint8Array.of(9)]] },
});
export const update = (number, tick, fields) => ({
  number,
  tick,
  inputNumber: 0,
  slowdownPercent: 0,
  corrections: [],
  falls: [],
  centres: [],
  ...fields,
});
