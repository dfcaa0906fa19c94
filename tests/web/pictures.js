// Takes the manual's pictures afresh, from the sample game and the example of crews: `node tests/web/pictures.js`.

import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { launch, open, serve, serveGame, start, withEndings } from "./browser/rig.js";

const pathOf = (name) => fileURLToPath(new URL(`../../docs/images/${name}.png`, import.meta.url));

await withEndings(async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const server = await serve(t, {});
  const page = await open(t, browser, `${server.url}#name=Pilot`, { viewport: { width: 1360, height: 765 } });
  const take = (name) => page.screenshot({ path: pathOf(name) });
  await page.playing();
  start(t, "stigma-client-sim", [server.url, "--clients", "3", "--behaviour", "dogfight", "--duration", "5m"]);

  await page.mouse.move(300, 300);
  await page.mouse.wheel(0, 70);
  await page.keyboard.press("h");
  await page.keyboard.press("v");
  await page.evaluate(() => viewer.second.camera.follow(1n, 0.125));
  await page.keyboard.down("Space");
  await page.until(() => {
    const { bursts, nowS, frame } = viewer.stay.scene;
    return frame.ship && nowS > 5 && bursts.some((it) => it.kind === "blast" && nowS - it.startS < 0.08);
  });
  await take("play");
  await page.keyboard.up("Space");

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
