// Asking a cluster which node has what.

import { request } from "./api.js";
import { recall } from "./memory.js";

/** @typedef {[string | null, string | null]} Span From and to. With `null` there is no edge. */

/**
 * @typedef {object} Region
 * @property {number} number That of its node.
 * @property {string} name
 * @property {string | null} quic
 * @property {Span | null} x_mm A node that is joining or leaving may have none.
 * @property {Span | null} y_mm
 * @property {boolean} is_up
 */

/**
 * @typedef {object} Handoff
 * @property {number} tick
 * @property {number} from A node's number.
 * @property {number} to
 * @property {number} bodies
 * @property {[string, string]} position_mm
 * @property {[number, number]} velocity_mm_s
 */

const ASK_GAP_MS = 250;
const RETRY_MS = 2000;

export class Regions {
  /** @type {Region[]} None, unless the server is a node of a cluster and tells this page of it. */
  nodes = [];
  /** @type {Handoff[]} The newest that the page's own node sent or received. Only an operator has any. */
  handoffs = [];
  /** @type {Region | undefined} That of the node which served the page. */
  #own;
  #dueMs = 0;
  /** @type {string | null} The token with which there is nothing to be had, where "" is none. */
  #vainToken = "hasRegions" in document.body.dataset ? null : "";

  /** Asks the node that served the page, unless an answer is on its way, or the node is alone or would not tell. */
  async poll() {
    const token = recall("operator");
    if (token === this.#vainToken || performance.now() < this.#dueMs) return;
    this.#dueMs = Infinity;
    try {
      const response = await request("api/regions", token);
      if (response.status === 401 || response.status === 404) {
        [this.nodes, this.handoffs, this.#vainToken, this.#dueMs] = [[], [], token, 0];
        return;
      }
      const { node, nodes, handoffs = [] } = await response.json();
      [this.nodes, this.handoffs] = [nodes, handoffs];
      this.#own = this.nodes.find(({ number }) => number === node);
      this.#dueMs = performance.now() + ASK_GAP_MS;
    } catch {
      // The player may well be flying on another node, so the map stays.
      if (this.#own) this.#own.is_up = false;
      this.#dueMs = performance.now() + RETRY_MS;
    }
  }

  /**
   * What the node at a client's `address` is called, or nothing outside a cluster.
   *
   * @param {string} address
   */
  nameOf(address) {
    return this.nodes.length > 0 ? (this.nodes.find(({ quic }) => quic === address)?.name ?? address) : "";
  }
}
