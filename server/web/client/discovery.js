// What a client learns over HTTP before it connects.

import { VERSION } from "./encode.js";
import { CloseCode, StigmaError } from "./error.js";
import { Schema } from "./schema.js";

/** @import { Description } from "./schema.js" */

/** @typedef {{ url: string, certificateSha256: Uint8Array<ArrayBuffer> }} Address */

const TIMEOUT_MS = 5000;

/**
 * @param {string | URL} server
 * @param {string} path
 * @returns {Promise<Record<string, unknown>>}
 */
async function fetchJson(server, path) {
  const base = new URL(server);
  const url = new URL(base.pathname.replace(/\/*$/, path), base);
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error(`HTTP status ${response.status}`);
    return { ...(await response.json()) };
  } catch (error) {
    const why = error instanceof Error ? error.message : String(error);
    const causes = "the server may be down, or may not allow this page's origin";
    throw new StigmaError("discovery", `${url} gave no usable answer (${why}): ${causes}`);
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
  const url = `https://${quic}/`;
  if (typeof quic !== "string" || !URL.canParse(url) || typeof hash !== "string" || !/^[0-9a-f]{64}$/.test(hash)) {
    throw new StigmaError("discovery", `${server} is not a Stigma server`);
  }
  return { url, certificateSha256: Uint8Array.from(hash.match(/../g) ?? [], (pair) => parseInt(pair, 16)) };
}

/** @param {string | URL} server */
export async function fetchSchema(server) {
  const description = await fetchJson(server, "/api/schema");
  if (!Array.isArray(description.components) || !description.game || !description.types) {
    throw new StigmaError("discovery", `${server} is not a Stigma server`);
  }
  return new Schema(/** @type {Description} */ (description));
}
