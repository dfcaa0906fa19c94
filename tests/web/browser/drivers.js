// Chromium, Firefox and WebKit behind one small face. Each browser ends with its test.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import puppeteer from "puppeteer-core";

import { PATIENCE_MS, findProgram, launch, reservePorts, waitFor } from "./rig.js";

const VIEWPORT = { width: 800, height: 450 };

/**
 * @typedef {object} Tab
 * @property {(url: string) => Promise<unknown>} goto
 * @property {(run: Function, argument?: unknown) => Promise<any>} evaluate What goes in and comes out must be JSON.
 * @property {{ down(key: string): Promise<unknown>, up(key: string): Promise<unknown> }} keyboard
 * @property {() => Promise<string[]>} errors What the page has thrown, or has had logged as an error.
 */

/** Playwright's pages and Puppeteer's are alike in all that is used here. */
function tabOf(page) {
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.stack ?? String(error)));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  return {
    errors: async () => errors,
    keyboard: page.keyboard,
    goto: (url) => page.goto(url, { timeout: PATIENCE_MS }),
    evaluate: (run, argument) => page.evaluate(run, argument),
  };
}

/** @returns {Promise<Tab>} */
export async function chromium(t) {
  const browser = await launch();
  t.after(() => browser.close());
  return tabOf(await browser.newPage({ viewport: VIEWPORT }));
}

/** @returns {Promise<Tab>} */
export async function firefox(t) {
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: findProgram("FIREFOX", "firefox-esr", "firefox"),
    defaultViewport: VIEWPORT,
    timeout: PATIENCE_MS,
    // No proxy and no names, so that Firefox's own services stay off the network.
    extraPrefsFirefox: { "network.proxy.type": 0, "network.dns.disabled": true },
  });
  t.after(() => browser.close());
  return tabOf(await browser.newPage());
}

/** Ends a program that leads a process group, and all that it has started. */
async function endGroup(child) {
  if (child.exitCode !== null || child.signalCode !== null) return;
  process.kill(-child.pid, "SIGTERM");
  await once(child, "exit");
}

/**
 * WebKitGTK, by WebDriver. It cannot run headless, so it gets a display of its own.
 *
 * @returns {Promise<Tab>}
 */
export async function webkit(t) {
  const programs = [];
  const home = mkdtempSync(join(tmpdir(), "stigma-webkit-"));
  t.after(async () => {
    for (const program of programs.reverse()) await endGroup(program);
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  });
  const start = (path, args, variables) => {
    const env = { PATH: process.env.PATH, HOME: home, ...variables };
    const child = Object.assign(spawn(path, args, { env, detached: true }), { printed: "", complaints: "" });
    child.stdout.on("data", (text) => (child.printed += text));
    child.stderr.on("data", (text) => (child.complaints += text));
    programs.push(child);
    return child;
  };
  const whileRunning = (child, check) =>
    waitFor(child.spawnfile, () => {
      assert.equal(child.exitCode, null, child.complaints);
      return check();
    });

  const screen = start(findProgram("XVFB", "Xvfb"), [
    "-displayfd",
    "1",
    "-nolisten",
    "tcp",
    "-screen",
    "0",
    "800x600x24",
  ]);
  const [, display] = await whileRunning(screen, () => /^(\d+)\n/.exec(screen.printed));
  const port = await reservePorts();
  const driver = start(findProgram("WEBKIT_DRIVER", "WebKitWebDriver"), [`--port=${port}`], {
    DISPLAY: `:${display}`,
    WEBKIT_DISABLE_COMPOSITING_MODE: "1",
    NO_AT_BRIDGE: "1",
  });
  const url = `http://127.0.0.1:${port}`;
  await whileRunning(driver, () => fetch(`${url}/status`).catch(() => null));
  const post = async (path, body) => {
    const request = { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(2 * PATIENCE_MS) };
    const response = await fetch(url + path, request);
    const { value } = await response.json();
    assert.ok(response.ok, `${value?.error}: ${value?.message}`);
    return value;
  };

  const alwaysMatch = { timeouts: { script: PATIENCE_MS } };
  const session = `/session/${(await post("/session", { capabilities: { alwaysMatch } })).sessionId}`;
  const key = (type) => (value) =>
    post(`${session}/actions`, { actions: [{ type: "key", id: "keyboard", actions: [{ type, value }] }] });
  const evaluate = (run, argument = null) =>
    post(`${session}/execute/sync`, { script: `return (${run})(arguments[0])`, args: [argument] });
  return {
    errors: () => evaluate(() => globalThis.errorsSeen),
    keyboard: { down: key("keyDown"), up: key("keyUp") },
    goto: (url) => post(`${session}/url`, { url }).then(() => evaluate(collectErrors)),
    evaluate,
  };
}

/** WebDriver cannot read the console, so the page keeps its own errors from when it has loaded. */
function collectErrors() {
  const seen = (globalThis.errorsSeen = []);
  globalThis.addEventListener("error", ({ message }) => seen.push(message));
  globalThis.addEventListener("unhandledrejection", ({ reason }) => seen.push(String(reason)));
  console.error = (...words) => seen.push(words.join(" "));
}
