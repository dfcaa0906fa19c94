// A real server and a real browser, both of which end with their test.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createSocket } from "node:dgram";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

/** Only a failing test waits this long. */
export const PATIENCE_MS = Number(process.env.STIGMA_PATIENCE_MS ?? 60_000);
/** Names that the browser takes for other machines, and that lead to this one. */
export const [HOST, OTHER_HOST] = ["play.test", "other.test"];

/** Absolute, since each program starts in a folder of its own. */
const BIN_DIR = resolve(process.env.STIGMA_BIN_DIR ?? fileURLToPath(new URL("../../../target/debug", import.meta.url)));
/** If set, pages get their scripts and styles from this `server/web`, so that a change needs no build. */
const WEB_DIR = process.env.STIGMA_WEB_DIR;

/** The program that a variable names, or else the first of `names` on the PATH. */
export function findProgram(variable, ...names) {
  const paths = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const path = process.env[variable] ?? paths.find(existsSync);
  assert.ok(path, `put ${names[0]} on the PATH, or name it in $${variable}`);
  return path;
}

export function launch() {
  // Chromium finds `localhost` by itself, as it does for users: `::1` comes first. Other names stay off the network.
  const own = ["localhost", "127.0.0.1", "::1"].map((host) => `EXCLUDE ${host}`).join(", ");
  const rules = `MAP ${HOST} 127.0.0.1, MAP ${OTHER_HOST} 127.0.0.1, MAP * ~NOTFOUND, ${own}`;
  return chromium.launch({
    executablePath: findProgram("CHROMIUM", "chromium", "chromium-browser", "google-chrome"),
    args: ["--disable-gpu", "--no-proxy-server", `--host-resolver-rules=${rules}`],
  });
}

export async function waitFor(what, check) {
  for (const start = performance.now(); performance.now() - start < PATIENCE_MS; await sleep(20)) {
    const found = await check();
    if (found) return found;
  }
  assert.fail(`gave up waiting for ${what}`);
}

const [FIRST_PORT, BLOCK_PORTS, BLOCKS] = [10_000, 64, 300];

/**
 * Whether a server or a socket that has just been told to listen gets its port.
 *
 * @param {import("node:events").EventEmitter} listener
 * @returns {Promise<boolean>}
 */
function listens(listener) {
  return once(listener, "listening").then(
    () => true,
    () => false,
  );
}

/**
 * Ports that stay this process's own, as `server/tests/serve/ports.rs` explains.
 *
 * @returns {AsyncGenerator<number, never>}
 */
async function* reservedPorts() {
  for (let first = FIRST_PORT; first < FIRST_PORT + BLOCKS * BLOCK_PORTS; first += BLOCK_PORTS) {
    if (!(await listens(createServer().listen(first, "127.0.0.1").unref()))) continue;
    for (let port = first + 1; port < first + BLOCK_PORTS; port++) {
      const probes = [createServer().listen(port, "127.0.0.1"), createSocket("udp4").bind(port, "127.0.0.1")];
      const areFree = await Promise.all(probes.map(listens));
      await Promise.all(probes.map((probe) => new Promise((resolve) => probe.close(resolve))));
      if (areFree.every(Boolean)) yield port;
    }
  }
  throw new Error("every block of ports is taken");
}

const ports = reservedPorts();

/**
 * The first of `count` ports in a row, for TCP and UDP. None is given out twice.
 *
 * @param {number} count
 * @returns {Promise<number>}
 */
export async function reservePorts(count = 1) {
  const run = [];
  while (run.length < count) {
    const { value: port } = await ports.next();
    if (port !== run.at(-1) + 1) run.length = 0;
    run.push(port);
  }
  return run[0];
}

const chores = new WeakMap();

/** Like `t.after`, but last first: a program must end before its folder is removed. */
function atEnd(t, chore) {
  if (!chores.has(t)) {
    chores.set(t, []);
    t.after(async () => {
      for (const each of chores.get(t).reverse()) await each();
    });
  }
  chores.get(t).push(chore);
}

/** Runs one of the workspace's programs. `t` is the test, or anything with its `after`. */
export function start(t, program, args, cwd) {
  const child = Object.assign(spawn(join(BIN_DIR, program), args, { cwd }), { printed: "" });
  for (const output of [child.stdout, child.stderr]) output.on("data", (text) => (child.printed += text));
  atEnd(t, () => child.kill("SIGKILL") && once(child, "exit"));
  return child;
}

function folderWith(t, files) {
  const folder = mkdtempSync(join(tmpdir(), "stigma-web-"));
  atEnd(t, () => rmSync(folder, { recursive: true, force: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

/** Serves the sample game from a new folder that holds `files`. */
export function serve(t, files, ...args) {
  return serveGame(t, "stigma", files, ...args);
}

/** The same with any game's program. */
export async function serveGame(t, program, files, ...args) {
  const folder = folderWith(t, { "node.toml": "", ...files });
  if (files["scenario.toml"]) args.push("--scenario", "scenario.toml");
  for (const flag of ["--listen", "--http"]) {
    if (!args.includes(flag)) args.push(flag, `127.0.0.1:${await reservePorts()}`);
  }
  const server = {
    folder,
    /** A server that starts again takes its old ports. */
    async start(...more) {
      const child = start(t, program, ["serve", "--config", "node.toml", ...args, ...more], folder);
      await waitFor("the server", () => {
        assert.equal(child.exitCode, null, child.printed);
        return child.printed.includes("To add bots");
      });
      const [url, secureUrl] = [/In a browser: +(\S+)/, /Over TLS: +(\S+)/].map(
        (line) => line.exec(child.printed)?.[1],
      );
      return Object.assign(server, { child, url, secureUrl });
    },
    async stop() {
      server.child.kill("SIGTERM");
      await once(server.child, "exit");
    },
    async get(path) {
      const headers = { authorization: `Bearer ${server.operatorToken()}` };
      return (await fetch(new URL(path, server.url), { headers })).json();
    },
    /** A join token, signed with the key in one of its files. */
    async sign(key, account) {
      const signer = start(t, "stigma", ["token", "--key", key, account], folder);
      await once(signer, "close");
      return signer.printed.trim();
    },
    operatorToken: () => readFileSync(join(folder, "stigma-data/operator.token"), "utf8").trim(),
  };
  return server.start();
}

/** Serves a scenario on two nodes whose border is x = 0, and gives their addresses and the operator's token. */
export async function serveCluster(t, scenario) {
  const args = ["--nodes", "2", "--borders", "0", "--scenario", "scenario.toml", "--http", "127.0.0.1:0"];
  const folder = folderWith(t, { "scenario.toml": scenario });
  const child = start(t, "stigma", ["cluster", ...args, "--cluster-port", `${await reservePorts(2)}`], folder);
  // Gently, so that it stops its nodes.
  atEnd(t, () => child.kill("SIGTERM") && once(child, "exit"));
  const urls = await waitFor("the cluster", () => {
    assert.equal(child.exitCode, null, child.printed);
    return child.printed.includes("Join at any") && child.printed.match(/(?<=n\d: )http:\S+/g);
  });
  return { urls, operatorToken: readFileSync(join(folder, "stigma-cluster/operator.token"), "utf8").trim() };
}

function serveFrom(folder, page) {
  const file = /\/stigma\/(?:[0-9a-f]{16}\/)?((?:client|viewer)\/.*)/;
  return page.route(file, (route) => {
    const path = join(folder, file.exec(route.request().url())[1]);
    return route.fulfill({ path, headers: { "access-control-allow-origin": "*" } });
  });
}

/** Opens a page. The test fails if its script throws, or if it loads anything from a host that was not named. */
export async function open(t, browser, url, { before, usesWebDir = true, beside, ...options } = {}) {
  // A tab that is opened beside another shares its storage.
  const context =
    beside?.context() ?? (await browser.newContext({ viewport: { width: 1120, height: 630 }, ...options }));
  const [page, faults] = [await context.newPage(), []];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on(
    "request",
    (request) =>
      [HOST, OTHER_HOST, "localhost", "127.0.0.1", "[::1]"].includes(new URL(request.url()).hostname) ||
      faults.push(request.url()),
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  if (WEB_DIR && usesWebDir) await serveFrom(WEB_DIR, page);
  await before?.(page);
  await page.goto(url);
  // The page's policy forbids the `eval` that Playwright's own waiting uses.
  page.until = (check, argument) => waitFor(check, () => page.evaluate(check, argument));
  page.shows = (selector, text) => page.locator(selector).filter({ hasText: text, visible: true }).first().waitFor();
  page.hides = (selector) => page.locator(selector).waitFor({ state: "hidden" });
  // Until its ship has been drawn, the page has no camera, target or goal for a key to act on.
  page.playing = () =>
    page.until(() => {
      const scene = document.body.dataset.status === "playing" && viewer.stay.scene;
      return scene && !!scene.actorOf(scene.frame.ship?.id);
    });
  return page;
}

/** Runs parts of a test in order. Each builds on the last, so the first to fail ends the test. */
export function stepsOf(t) {
  return async (name, run) => {
    let hasPassed = false;
    await t.test(name, (t) => run(t).then(() => (hasPassed = true)));
    assert.ok(hasPassed, name);
  };
}

/** Lends a script what `after` gives a test. */
export async function withEndings(run) {
  const endings = [];
  try {
    await run({ after: (end) => endings.unshift(end) });
  } finally {
    for (const end of endings) await end();
  }
}
