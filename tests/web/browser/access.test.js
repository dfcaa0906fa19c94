// Pages that are refused, served over TLS, or a game's own.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";

import { HOST, OTHER_HOST, launch, open, reservePorts, serve } from "./rig.js";

const browser = await launch();
after(() => browser.close());

const EMPTY = { "scenario.toml": "\n" };
const on = (host, url) => url.replace("127.0.0.1", host);

/** Opens a bare WebTransport to what `api/connect` gave, and waits until it is "ready" or "closed". */
function dial(page, { quic, webtransport_sha256: hash }, state) {
  return page.evaluate(
    ([quic, hash, state]) => {
      const value = Uint8Array.from(hash.match(/../g), (pair) => parseInt(pair, 16));
      return new WebTransport(`https://${quic}/`, { serverCertificateHashes: [{ algorithm: "sha-256", value }] })[
        state
      ];
    },
    [quic, hash, state],
  );
}

test("a browser without WebTransport, and a page without HTTPS, play over a WebSocket", async (t) => {
  const server = await serve(t, EMPTY, "--guests");
  const before = (page) => page.addInitScript(() => delete window.WebTransport);
  for (const [url, options] of [[server.url, { before }], [on(HOST, server.url)]]) {
    const page = await open(t, browser, url, options);
    await page.playing();
    await page.shows("#transport", "WebSocket");
    await page.close();
  }
});

test("a guest is asked for a token, gets in with one, and is told of a second login and a full server", async (t) => {
  const settings = "guests = false\ntoken_keys = 'key'\nmax_clients = 1";
  const server = await serve(t, { ...EMPTY, "node.toml": settings, key: "k".repeat(32) });
  const tokenOf = (account) => server.sign("key", account);
  const page = await open(t, browser, server.url);
  await page.shows("#banner", /needs a join token.*takes no guests/s);
  await page.fill("#join-token", await tokenOf("ada"));
  await page.keyboard.press("Enter");
  await page.playing();

  await (await open(t, browser, `${server.url}#token=${await tokenOf("ada")}`)).playing();
  await page.shows("#banner", "You have joined somewhere else");
  await (await open(t, browser, `${server.url}#token=${await tokenOf("bob")}`)).shows("#banner", "The server is full");
});

test("the manual's own page is served over TLS and plays, and another site's does only if it is allowed", async (t) => {
  const manual = readFileSync(new URL("../../../docs/browser-games.md", import.meta.url), "utf8");
  const files = { ...EMPTY, "site/index.html": /```html\n(.*?)```/s.exec(manual)[1] };
  const secure = { ignoreHTTPSErrors: true };
  const serveAs = async (host, ...args) => {
    const port = await reservePorts();
    const settings = `guests = true\npublic_address = "${host}:${port}"\nhttps = "127.0.0.1:0"\npage = "site"`;
    return serve(t, { ...files, "node.toml": settings }, "--listen", `127.0.0.1:${port}`, ...args);
  };
  const server = await serveAs(HOST);
  const listed = await serveAs(OTHER_HOST, "--allow-origin", on(HOST, server.secureUrl));

  const own = await open(t, browser, on(HOST, server.secureUrl), secure);
  await own.shows("#hull", "100");
  const joinFrom = (page, url) =>
    page.evaluate(async (url) => {
      const { Client } = await import("/stigma/client/index.js");
      return Client.connect(url).then(
        (client) => client.status,
        (error) => error.kind,
      );
    }, url);
  assert.equal(await joinFrom(own, on(OTHER_HOST, listed.secureUrl)), "playing");
  const stranger = await open(t, browser, on(OTHER_HOST, listed.secureUrl), secure);
  assert.equal(await joinFrom(stranger, on(HOST, server.secureUrl)), "discovery");

  // A page that has learnt the address and the hash some other way is turned away at the port.
  const closing = await dial(stranger, await server.get("api/connect"), "closed");
  assert.equal(closing.closeCode, 11);
  assert.match(closing.reason, /allowed_origins/);
});

test("a server on every interface is joined by localhost and by an address of either family", async (t) => {
  const server = await serve(t, EMPTY, "--listen", "0.0.0.0:0", "--http", "0.0.0.0:0", "--guests");
  for (const host of ["127.0.0.1", "[::1]", "localhost"]) {
    await (await open(t, browser, on(host, server.url))).playing();
  }
  // Discovery gives a number for `localhost`, but a game's own page may dial the name.
  const told = await server.get("api/connect");
  const page = await open(t, browser, on("localhost", server.url));
  await dial(page, { ...told, quic: on("localhost", told.quic) }, "ready");
});

test("a server on 127.0.0.1 is joined by localhost, also when that is its public address", async (t) => {
  const port = await reservePorts();
  for (const server of [
    await serve(
      t,
      { ...EMPTY, "node.toml": `public_address = "localhost:${port}"` },
      "--listen",
      `127.0.0.1:${port}`,
      "--guests",
    ),
    await serve(t, EMPTY),
  ]) {
    await (await open(t, browser, on("localhost", server.url))).playing();
  }
});

test("a second visit loads no module again, and a game's own page asks only whether the client has changed", async (t) => {
  const own =
    '<script type="module">import { Client } from "./stigma/client/index.js"; window.Client = Client;</script>';
  const server = await serve(t, { ...EMPTY, "site/index.html": own }, "--page", "site");
  const page = await open(t, browser, `${server.url}viewer`, { usesWebDir: false });
  const transfers = () =>
    page.evaluate(() =>
      performance
        .getEntriesByType("resource")
        .filter(({ name, transferSize }) => name.endsWith(".js") && transferSize > 0)
        .map(({ name }) => new URL(name).pathname),
    );
  await page.playing();
  assert.ok((await transfers()).length > 50);
  await page.reload();
  await page.playing();
  assert.deepEqual(await transfers(), []);
  await page.goto(server.url);
  await page.until(() => "Client" in window);
  assert.deepEqual(await transfers(), ["/stigma/client/index.js"]);
});
