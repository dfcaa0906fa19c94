// What a client learns over HTTP before it connects.

import { VERSION } from "./encode.js";
import { CloseCode, StigmaError } from "./error.js";
import { Schema } from "./schema.js";

/** @import { Description } from "./schema.js" */

/**
 * @typedef {object} Address
 * @property {string} quic A `host:port`.
 * @property {string} url That of its WebTransport.
 * @property {Uint8Array<ArrayBuffer>} certificateSha256
 * @property {string | null} httpUrl That of a node which another has pointed to. It may be a path alone.
 */

/** A crowd behind one proxy may wait some seconds for its turn. */
const TIMEOUT_MS = 15_000;

/**
 * `URL.parse`, which is newer than WebTransport.
 *
 * @param {string | URL} address
 * @param {string | URL} [base]
 */
function parseUrl(address, base) {
  try {
    return new URL(address, base);
  } catch {
    return null;
  }
}

/**
 * @param {string | URL} server
 * @param {string} path
 * @returns {Promise<Record<string, unknown>>}
 */
async function fetchJson(server, path) {
  const base = parseUrl(server);
  if (!base || !/^https?:$/.test(base.protocol)) {
    throw new StigmaError("discovery", `"${server}" is not a server's address: write it like http://127.0.0.1:8080`);
  }
  const url = new URL(base.pathname.replace(/\/*$/, path), base);
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error(`HTTP status ${response.status}`);
    return { ...(await response.json()) };
  } catch (error) {
    const why = error instanceof Error ? error.message : String(error);
    const causes = "the server may be down, or may not allow this page's origin";
    throw new StigmaError("discovery", `no usable answer came from ${url} (${why}): ${causes}`);
  }
}

/**
 * @param {string | URL} server
 * @returns {Promise<Address>}
 */
export async function discover(server) {
  const { version, quic, webtransport_sha256: hash } = await fetchJson(server, "/api/connect");
  if (typeof version === "number" && version !== VERSION) {
    const reason = `the server speaks version ${version} of the protocol, and the client ${VERSION}`;
    throw new StigmaError("closed", reason, CloseCode.VERSION);
  }
  const address = addressOf(quic, hash);
  if (!address) throw new StigmaError("discovery", `there is no Stigma server at ${server}`);
  return address;
}

/**
 * @param {unknown} quic A `host:port`.
 * @param {unknown} hash In hex.
 * @param {string | null} httpUrl
 * @returns {Address | null}
 */
export function addressOf(quic, hash, httpUrl = null) {
  const url = `https://${quic}/`;
  if (typeof quic !== "string" || !parseUrl(url) || typeof hash !== "string" || !/^[0-9a-f]{64}$/.test(hash))
    return null;
  return {
    quic,
    url,
    certificateSha256: Uint8Array.from(hash.match(/../g) ?? [], (pair) => parseInt(pair, 16)),
    httpUrl,
  };
}

/**
 * Where a server takes WebSockets.
 *
 * @param {Address} address
 * @param {string | URL} home The HTTP address at which the client first joined.
 */
export function socketUrl({ httpUrl }, home) {
  const base = parseUrl(httpUrl ?? home, home);
  if (!base || !/^https?:$/.test(base.protocol)) throw new Error("a node's HTTP address is malformed");
  if (new URL(home).protocol === "https:" && base.protocol !== "https:") {
    throw new Error(`the node at ${base} has no TLS, and needs a \`public_url\` that has`);
  }
  return `${base.origin.replace("http", "ws")}${base.pathname.replace(/\/*$/, "/api/socket")}`;
}

/**
 * @param {string | URL} server
 * @param {number} [version] That of the game, if it need not be the newest.
 */
export async function fetchSchema(server, version) {
  const description = await fetchJson(server, `/api/schema${version === undefined ? "" : `?version=${version}`}`);
  if (!Array.isArray(description.components) || !description.game || !description.types) {
    throw new StigmaError("discovery", `there is no Stigma server at ${server}`);
  }
  return new Schema(/** @type {Description} */ (description));
}
