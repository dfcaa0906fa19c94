// Takes the manual's pictures afresh, from the sample game and the example of crews: `node tests/web/pictures.js`.

import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { SCREENS, openOn } from "./browser/hands.js";
import { dock, hook, shoot, tow } from "./browser/newcomer.js";
import { launch, open, serve, serveGame, withEndings } from "./browser/rig.js";

const pathOf = (name) => fileURLToPath(new URL(`../../docs/images/${name}.png`, import.meta.url));

await withEndings(async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const server = await serve(t, {});
  const page = await openOn(t, browser, `${server.url}#name=Ada`, "desktop", {
    viewport: { width: 1360, height: 765 },
  });
  const take = (name) => page.screenshot({ path: pathOf(name) });
  await page.playing();
  await page.keyboard.press("h");
  // They would tell only how busy this machine is.
  await page.locator("#vitals").evaluate((vitals) => (vitals.hidden = true));
  for (const leg of [shoot, dock, hook]) await leg(page);
  await page.keyboard.press("v");
  await page.evaluate(() => {
    viewer.first.camera.follow("ship", 2);
    viewer.second.camera.follow(1n, 0.125);
  });
  await tow(page);
  await page.shows("#goal-hint", "the green path");
  await take("play");
  await page.keyboard.press("g");

  await page.keyboard.press("2");
  await page.mouse.move(1000, 400);
  await page.evaluate(() => viewer.first.camera.follow(1n, 0.06));
  await page.keyboard.press("0");
  await sleep(4000);
  await take("watch");

  await page.keyboard.press("v");
  await page.goto(`${server.url}#operator=${server.operatorToken()}`);
  // Body 15 is in the heap of rubble on the moon.
  await page.evaluate(() => viewer.first.camera.follow(15n, 6));
  await sleep(5000);
  await take("inspect");
});

await withEndings(async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const page = await openOn(t, browser, (await serve(t, {})).url, "upright");
  const take = async () => `<img src="data:image/png;base64,${(await page.screenshot()).toString("base64")}">`;
  for (const leg of [shoot, dock]) await leg(page);
  await sleep(500);
  const upright = await take();
  await hook(page);
  await tow(page);
  await page.setViewportSize(SCREENS.sideways.viewport);
  await page.hands.down("KeyX");
  await page.shows("#goal-hint", "On course");
  const sideways = await take();
  const sheet = await browser.newPage({ viewport: { width: 1200, height: 704 } });
  const style = "margin: 20px; display: flex; gap: 20px; align-items: center; background: #2a3a5c";
  await sheet.setContent(`<body style="${style}">${upright}${sideways}`);
  await sheet.screenshot({ path: pathOf("phone") });
});

await withEndings(async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const page = await open(t, browser, (await serveGame(t, "examples/crews", {})).url, {
    viewport: { width: 1700, height: 800 },
  });
  await page.playing();
  await page.keyboard.press("h");
  await page.keyboard.down("w");
  await page.until(() => viewer.stay.scene.frame.ship.aboard.xM > 21);
  await page.keyboard.up("w");
  await page.keyboard.press("f");
  await page.until(() => viewer.stay.scene.frame.throttles.size > 0);
  await page.evaluate(() => viewer.first.camera.follow("ship", 11));
  await page.keyboard.down("Space");
  await page.until(() => [...viewer.stay.scene.frame.bodies.values()].filter((it) => it.parts.length > 9).length === 3);
  await sleep(1000);
  await page.keyboard.down("w");
  await sleep(500);
  await page.screenshot({ path: pathOf("crews"), clip: { x: 620, y: 215, width: 900, height: 370 } });
});
