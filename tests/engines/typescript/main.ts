// The generated types against the real JavaScript client and a real server. What compiles must be what the client gives and
// takes, and what does not compile it must refuse.

import { deepEqual, ok, throws } from "node:assert/strict";

import { Client } from "./client/index.js";
import * as ember from "./ember.js";
import { type Everything, type Notice, componentsOf, game, typed } from "./oddities.js";

const sample: Everything = {
  small: [255, -128, 251, -300, 70_000, -(2 ** 31)],
  wide: [2n ** 64n - 1n, -(2n ** 63n), 2n ** 128n - 2n, -(2n ** 64n) - 1n],
  floats: [0.5, -1e300],
  letter: "🚀",
  text: "héllo",
  bytes: Uint8Array.of(1, 255),
  nothing: null,
  id: 7n,
  place: [1.5, -2],
  maybe: [null, "x"],
  nine: [1, 2, 3, 4, 5, 6, 7, 8, 9],
  eight: [1, true, 3, 4, 5, 6, 7, "8"],
  one: [1],
  stock: new Map([["ore", 3]]),
  grid: new Map([[[-1, 2], "so so"]]),
  names: {
    class: 1,
    names: 2,
    to_string: 3,
    hit_points: 4,
    "hit-points": 5,
    "": 6,
    "3d": 7,
    "größe 🚀": 8,
    '"*/\\\n${x}': 9,
    ["__proto__"]: 10,
  },
  tree: { Tree: ["Kind", { Pair: [{ new: { in: "null" } }, 2] }] },
  chain: { next: { next: null } },
  void: null,
  clashes: [{}, [1, 2], { system: true }, { value: 3 }],
};

async function waitFor<T>(what: string, check: () => T | undefined): Promise<T> {
  for (const start = performance.now(); performance.now() - start < 60_000;) {
    const found = check();
    if (found !== undefined) return found;
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  throw new Error(`gave up waiting for ${what}`);
}

const untyped = await Client.connect(process.argv[2] ?? "", { name: "Tess", game });
throws(() => ember.typed(untyped), /these types are for ember/);
const client = typed(untyped);
const nextNotice = (): Promise<Notice> => waitFor("a notice", () => client.takeNotices()[0]);

client.send({ Compare: sample });
deepEqual(await nextNotice(), { Compared: { is_same: true, sample } });
client.send({ Compare: { ...sample, id: 8n } });
deepEqual(await nextNotice(), { Compared: { is_same: false, sample } });

client.send({ Hit: 30 });
deepEqual(await nextNotice(), { Hull: 70 });
const ship = client.frame().ship;
ok(ship);
deepEqual({ ...componentsOf(ship) }, { hull: { points: 70 }, class: "so so", components: Uint8Array.of(42) });
deepEqual(client.nodeState["2-roll"], ["Tess"]);
client.setInput({ fire: true });
deepEqual(await waitFor("the tap", () => client.playerState.taps || undefined), 1);

// @ts-expect-error There is no such variant.
throws(() => client.send("Fly"), TypeError);
// @ts-expect-error This one has a field.
throws(() => client.send("Hit"), TypeError);
// @ts-expect-error A field is missing.
throws(() => client.setInput({}), TypeError);
// @ts-expect-error The array is too short.
throws(() => client.send({ Compare: { ...sample, nine: [1] } }), TypeError);
// @ts-expect-error A number is not text.
throws(() => client.send({ Compare: { ...sample, maybe: [1] } }), TypeError);

client.leave();
console.log("TypeScript: ok");
process.exit(0);
