// The example game of built ships and crews, played in the viewer.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { auditUntilQuiet } from "./eyes.js";
import { launch, open, serve, serveGame } from "./rig.js";

const browser = await launch();
after(() => browser.close());

test("a captain walks to the bridge, takes the helm, shoots a hulk in two and flies off with the crew", async (t) => {
  const page = await open(t, browser, (await serveGame(t, "examples/crews", {})).url);
  const crew = () =>
    page.evaluate(() => {
      const { bodies, ship } = viewer.stay.scene.frame;
      const aboard = [...bodies.values()].filter((it) => it.carrier === ship);
      return aboard.map(({ place }) => Math.round(100 * Math.hypot(place.xFrom(ship.place), place.yFrom(ship.place))));
    });
  await page.playing();
  await page.shows("#help .if-use", "use");
  await page.shows("#reference", "over the floor");
  await page.until(() => {
    const [{ lens }, { place, radiusM }] = [viewer.first, viewer.stay.scene.frame.ship];
    const [x, y] = [lens.x(place), lens.y(place)].map((at) => Math.round((at - 2) * lens.density));
    const isLit = lens.context.getImageData(x, y, 1, 1).data.every((channel) => channel > 200);
    return isLit && radiusM * lens.scale > 5;
  });
  await page.keyboard.press("f");
  await page.shows("#feed", "The helm is at the bridge");

  await page.keyboard.down("w");
  await page.shows("#speed", "4.0 m/s");
  // The wall of the nose is at 23 m, and a person's radius is 0.4 m.
  await page.until(() => Math.abs(viewer.stay.scene.frame.ship.aboard.xM - 22.6) < 0.005);
  await page.shows("#speed", /^0\.0 m\/s/);
  await page.keyboard.up("w");
  await page.keyboard.press("f");
  await page.until(() => viewer.stay.scene.frame.throttles.size === 9);
  await page.shows("#help .if-flying", "thrust, reverse");

  await page.keyboard.down("Space");
  await page.until(() => [...viewer.stay.scene.frame.bodies.values()].filter((it) => it.parts.length > 9).length === 3);
  await page.keyboard.up("Space");

  const before = await crew();
  assert.equal(before.length, 2);
  await page.keyboard.down("s");
  await page.keyboard.down("a");
  await page.until(() => {
    const { ship, throttles } = viewer.stay.scene.frame;
    return ship.spinRadS > 0.5 && Math.max(...throttles.values()) > 0.3;
  });
  assert.deepEqual(await crew(), before);
  await page.keyboard.up("s");
  await page.keyboard.up("a");
  await auditUntilQuiet(page);
});

test("a scenario's joints come with their ends", async (t) => {
  const scenario = `
    player = { shape.circle = 2, position = [0, 30] }
    body = [{ name = "tug", shape.box = [8, 4] }, { name = "barge", shape.box = [12, 6], position = [-40, 0] }]
    joint = [{ type = "rope", bodies = ["tug", "barge"], anchors = [[-4, 0], [6, 0]], length = 35 }]
  `;
  const page = await open(t, browser, (await serve(t, { "scenario.toml": scenario })).url);
  await page.playing();
  const found = await page.until(() => {
    const [joint] = viewer.stay.scene.frame.joints();
    return joint && [joint.kind, joint.lengthM, Math.abs(joint.anchors[0].xFrom(joint.anchors[1]))];
  });
  assert.deepEqual(found, ["rope", 35, 30]);
});
