// Takes the manual's pictures afresh, from the sample game: `node tests/web/pictures.js`.

import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { launch, open, serve, start, withEndings } from "./browser/rig.js";

await withEndings(async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const server = await serve(t, {});
  const page = await open(t, browser, `${server.url}#name=Pilot`, { viewport: { width: 1360, height: 765 } });
  const take = (name) =>
    page.screenshot({ path: fileURLToPath(new URL(`../../docs/images/${name}.png`, import.meta.url)) });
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
