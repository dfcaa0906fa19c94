// Getting in and staying in, and saying plainly how that is going.

import { Client, CloseCode, StigmaError, faultInName } from "../client/index.js";
import { byId, find, onSubmit, setText } from "./dom.js";
import { recall, remember } from "./memory.js";

/** How often a server that is down is tried again. */
const RETRY_MS = 3000;
/** The server's HTTP address. The page is there, or is `viewer` under it. */
export const SERVER = new URL(".", document.baseURI);

/** @type {Record<number, string>} */
const REFUSALS = {
  [CloseCode.STOPPING]: "The server has stopped",
  [CloseCode.FULL]: "The server is full",
  [CloseCode.VERSION]: "The server runs another version",
  [CloseCode.TOKEN]: "This server needs a join token",
  [CloseCode.REPLACED]: "You have joined somewhere else",
  [CloseCode.DISMISSED]: "The game has turned you away",
  [CloseCode.ORIGIN]: "The server does not allow this page",
  [CloseCode.UNAVAILABLE]: "The node that has your ship is down",
};

/**
 * @param {"joining" | "playing" | "resuming" | "out"} status
 */
function show(status, title = "", text = "") {
  document.body.dataset.status = status;
  setText("banner-title", title);
  setText("banner-text", text);
  byId("banner-form").hidden = true;
}

/** @param {string} words */
function sentence(words) {
  return words.charAt(0).toUpperCase() + words.slice(1).replace(/\.?$/, ".");
}

export class Link {
  /** @type {Client | null} */
  client = null;
  /** Counts tries at joining, so that one that has been overtaken gives way. */
  #tries = 0;
  /** @type {number | undefined} */
  #retry;
  /** @type {Uint8Array | undefined} That of a seat which may be waiting, after a reload or a long outage. */
  #key;
  #onJoined;

  /** @param {(client: Client) => void} onJoined */
  constructor(onJoined) {
    this.#onJoined = onJoined;
    const [name, token] = [find("name", HTMLInputElement), find("join-token", HTMLInputElement)];
    // The form then refuses a bad name, before the present ship is given up for it.
    name.addEventListener("input", () => {
      const fault = faultInName(name.value.trim());
      name.setCustomValidity(fault ? sentence(fault) : "");
    });
    onSubmit("name-form", () => {
      if (name.value.trim() === recall("name")) return;
      remember("name", name.value.trim());
      this.join();
    });
    onSubmit("banner-form", () => {
      if (!token.hidden) remember("token", token.value.trim());
      this.join();
    });
    addEventListener("pagehide", () => {
      // The key is stored only while no page has it, so a copy of this tab gets a seat of its own.
      remember("key", (this.client?.key ?? this.#key)?.join() ?? "");
      this.client?.leave({ keepSeat: true });
      this.client = null;
    });
    addEventListener("pageshow", (event) => event.persisted && this.join());
  }

  /** Joins afresh. A quiet try leaves the banner as it is unless the outcome differs. */
  async join(isQuiet = false) {
    const thisTry = ++this.#tries;
    clearTimeout(this.#retry);
    this.client?.leave();
    this.client = null;
    if (!isQuiet) show("joining", "Joining…");
    // A try that this one overtakes may have the old key, and would take the seat away as it left.
    if (!isQuiet) this.#key = recall("key") ? Uint8Array.from(recall("key").split(","), Number) : undefined;
    remember("key", "");
    const name = recall("name") || `Pilot ${100 + Math.floor(Math.random() * 900)}`;
    remember("name", name);
    const box = find("name", HTMLInputElement);
    box.value = name;
    box.setCustomValidity("");
    try {
      const client = await Client.connect(SERVER, { name, token: recall("token") || undefined, key: this.#key });
      if (thisTry !== this.#tries) return client.leave();
      [this.client, this.#key] = [client, undefined];
      this.#onJoined(client);
      this.check();
    } catch (error) {
      if (thisTry === this.#tries) this.#explain(error, isQuiet);
    }
  }

  /** Brings the banner up to date. */
  check() {
    const { client } = this;
    // With it, an operator can look anywhere in a game that lets players see only round their ships.
    if (recall("operator")) client?.showOperatorToken(recall("operator").slice(0, 1024));
    if (client?.error) {
      // A server that stops stores its seats.
      const mayKeepSeat = client.error.mayPass || client.error.code === CloseCode.STOPPING;
      [this.client, this.#key] = [null, mayKeepSeat ? client.key : undefined];
      this.#explain(client.error, false);
    } else if (client && document.body.dataset.status !== client.status) {
      if (client.status === "playing") show("playing");
      else show("resuming", "Reconnecting…", "The connection was lost. The server keeps your ship for a while.");
    }
  }

  /**
   * @param {unknown} error
   * @param {boolean} isQuiet
   */
  #explain(error, isQuiet) {
    if (!(error instanceof StigmaError)) {
      // It is the name or the token, and the same would fail again.
      remember(faultInName(recall("name")) ? "name" : "token", "");
      show("out", "Cannot join", sentence(error instanceof Error ? error.message : String(error)));
    } else if (error.kind === "unsupported") {
      const [title, help] = isSecureContext
        ? ["This browser has no WebTransport", "Stigma needs it to reach the server. Try a recent Chrome or Edge."]
        : ["This page needs HTTPS", "Browsers allow WebTransport only on HTTPS and localhost. Serve it with --https."];
      return show("out", title, typeof WebTransport === "undefined" ? help : sentence(error.message));
    } else if (error.mayPass || error.code === CloseCode.STOPPING) {
      this.#retry = setTimeout(() => this.join(true), RETRY_MS);
      if (isQuiet && error.kind === "discovery") return;
      const title = REFUSALS[error.code ?? -1] ?? "Cannot reach the server";
      return show("out", title, `${error.kind === "closed" ? "" : sentence(error.message)} This page keeps trying.`);
    } else {
      show("out", REFUSALS[error.code ?? -1] ?? "The connection has ended", sentence(error.message));
    }
    byId("banner-form").hidden = false;
    byId("join-token").hidden = !(error instanceof StigmaError && error.code === CloseCode.TOKEN);
  }
}
