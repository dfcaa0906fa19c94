// The viewer on a cluster of two nodes, whose border is x = 0.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch, open, serveCluster } from "./rig.js";

const browser = await launch();
after(() => browser.close());

const BORDER = `
  player = { shape.circle = 1.2, mass = 1000, position = [-4, 0] }
  body = [
    { name = "West", position = [-30, 30], shape.circle = 5 },
    { name = "East", position = [30, 30], shape.circle = 5 },
  ]
`;

/** Notes what a player would have seen go wrong in any frame from now on. */
function watchFrames() {
  const { client, scene } = viewer.stay;
  const [bodies, faults] = [[...scene.frame.bodies.values()], (globalThis.faults = [])];
  requestAnimationFrame(function check() {
    requestAnimationFrame(check);
    if (viewer.stay.client !== client || client.status !== "playing") faults.push(client.status);
    if (scene.stepS < 0) faults.push("time went back");
    for (const body of bodies) if (scene.frame.bodies.get(body.id) !== body) faults.push(`${body.name} blinked`);
  });
}

test("a ship crosses a border and comes back, with no break in the picture or the controls", async (t) => {
  const { urls, operatorToken } = await serveCluster(t, BORDER);
  const page = await open(t, browser, `${urls[0]}#operator=${operatorToken}`);
  await page.playing();
  await page.keyboard.press("Digit1");
  await page.shows("#node", "n1");
  await page.until(() => viewer.stay.scene.frame.bodies.size === 3);
  await page.evaluate(watchFrames);

  for (const [key, node] of [
    ["KeyW", "n2"],
    ["KeyS", "n1"],
  ]) {
    await page.keyboard.down(key);
    await page.shows("#node", node);
    // The key has been down since before the border, and the new node goes on thrusting.
    const speedMmS = await page.evaluate(() => 1000 * Math.abs(viewer.stay.scene.frame.ship.vxMS));
    await page.until((leastMmS) => {
      const { client, scene } = viewer.stay;
      return Math.abs(client.motionAt(scene.frame.ship.id, Math.floor(client.tick)).vxMmS) > leastMmS;
    }, speedMmS + 3000);
    await page.keyboard.up(key);
  }
  await page.until(() => new Set(viewer.regions.handoffs.map(({ to }) => to)).size === 2);
  assert.deepEqual(await page.evaluate(() => [viewer.stay.client.handoffs, globalThis.faults]), [2, []]);
});

test("a player behind a proxy flies over a border with no error and no map, until they give the operator's token", async (t) => {
  const { urls, operatorToken } = await serveCluster(t, BORDER);
  const [errors, asked] = [[], []];
  const page = await open(t, browser, urls[0], {
    extraHTTPHeaders: { "x-forwarded-for": "192.0.2.7" },
    before(page) {
      page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
      page.on("request", (request) => request.url().includes("/api/regions") && asked.push(request.url()));
    },
  });
  await page.playing();
  await page.keyboard.down("KeyW");
  await page.until(() => viewer.stay.client.handoffs === 1);
  await page.keyboard.up("KeyW");
  assert.deepEqual([errors, asked, await page.evaluate(() => viewer.regions.nodes)], [[], [], []]);

  await page.keyboard.press("Digit3");
  await page.fill("#operator-token", operatorToken);
  await page.keyboard.press("Enter");
  await page.until(() => viewer.regions.nodes.length === 2 && viewer.regions.handoffs.length > 0);

  const local = await open(t, browser, urls[0]);
  await local.until(() => viewer.regions.nodes.length === 2);
  assert.deepEqual(await local.evaluate(() => viewer.regions.handoffs), []);
});
