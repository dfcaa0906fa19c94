// Times the viewer's frames with 10,000 bodies in the picture. `docs/performance.md` has the command.

import { setTimeout as sleep } from "node:timers/promises";

import { launch, open, serve, withEndings } from "./browser/rig.js";

const SCENARIO = `
  kind.rock = { shape.polygon = [[4, 0], [2, 3], [-1, 4], [-4, 1], [-3, -2], [1, -4]], restitution = 1, components.role = "rock" }
  field = [{ kind = "rock", count = 10000, area.box = [6000, 3300], scatter = 0.5, scale = [0.5, 3], spin = 0.3 }]
  player.shape.circle = 4
`;
const MEASURED_MS = 5000;

await withEndings(async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const server = await serve(t, { "scenario.toml": SCENARIO, "node.toml": "client_bytes_per_s = 500000" });
  const page = await open(t, browser, server.url, { viewport: { width: 1920, height: 1080 } });
  await page.playing();
  await page.keyboard.press("2");
  for (const [name, pxPerM] of [
    ["as large as they all fit", 0.31],
    ["from four times as far", 0.08],
    ["close, with few in the picture", 3],
    ["closest, with one in the picture", 100],
  ]) {
    await page.evaluate((pxPerM) => viewer.first.camera.follow("ship", pxPerM), pxPerM);
    await page.until(() => viewer.stay.scene.frame.bodies.size >= 10_000);
    await sleep(2000);
    const { gapsMs, drawn, workMs } = await page.evaluate(async (measuredMs) => {
      const times = [await new Promise(requestAnimationFrame)];
      while (times.at(-1) - times[0] < measuredMs) times.push(await new Promise(requestAnimationFrame));
      const gapsMs = times.slice(1).map((time, at) => time - times[at]);
      return { gapsMs, drawn: viewer.first.crowd.drawn, workMs: viewer.workMs };
    }, MEASURED_MS);
    const p99Ms = gapsMs.toSorted((a, b) => a - b)[Math.floor(0.99 * gapsMs.length)];
    const perS = (1000 * gapsMs.length) / gapsMs.reduce((sum, gap) => sum + gap);
    console.log(
      `${name}: ${drawn} drawn, ${perS.toFixed(0)} frames a second, p99 ${p99Ms.toFixed(0)} ms, script ${workMs.toFixed(1)} ms`,
    );
    if (process.env.SHOTS) await page.screenshot({ path: `${process.env.SHOTS}/${pxPerM}.png` });
  }
});
