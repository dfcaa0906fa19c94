// What the page makes of a pretend server's frames.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Scene } from "../../../server/web/viewer/scene.js";
import { body, disc, join, say } from "../client/yard.js";

test("a crash has its blast and its cause, however long its frame has taken", () => {
  for (const frameMs of [16, 900]) {
    const wall = body(2, [disc(500)], { xMm: 502_000n }, { name: "Wall" });
    const session = join([body(1, [disc(1)], { vxMmS: 50_000 }), wall]);
    const [scene, clock] = [new Scene(session.frame(0)), { tickRate: 64, speed: 1 }];
    scene.advance(session.frame(0), clock, []);
    say(session, { left: [1] });
    scene.advance(session.frame(frameMs), clock, [{ Blast: { body: 1n } }]);
    assert.deepEqual(scene.loss, { killer: null, obstacle: "Wall" });
    assert.deepEqual([scene.bursts.map(({ vxMS }) => vxMS), scene.leavers.size], [[0], 0]);
  }
});
