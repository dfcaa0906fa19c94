// Getting in and staying in, and saying plainly how that is going.

import { Client, CloseCode, StigmaError, faultInName } from "../client/index.js";
import { SERVER } from "./api.js";
import { ask, byId, find, onSubmit, setText } from "./dom.js";
import { hasMessage } from "./game.js";
import { say } from "./hud.js";
import { recall, remember, storeName, takeStoredName } from "./memory.js";

/** How often a server that is down is tried again. */
const RETRY_MS = 3000;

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

/** @type {unknown[]} With these an operator who cannot play watches instead. */
const SHUT_OUT = [CloseCode.FULL, CloseCode.TOKEN, CloseCode.DISMISSED];
const LOSS = "A guest loses their ship and their score.";

/**
 * @param {"joining" | "playing" | "resuming" | "out"} status
 */
function show(status, title = "", text = "") {
  document.body.dataset.status = status;
  setText("banner-title", title);
  setText("banner-text", text);
  byId("banner-form").hidden = true;
}

/** @param {unknown} words Or an error that has them. */
function sentence(words) {
  const text = words instanceof Error ? words.message : String(words);
  return text.charAt(0).toUpperCase() + text.slice(1).replace(/\.?$/, ".");
}

/**
 * An operator may always watch. A token that turns out to be wrong leaves them what anyone else may do.
 *
 * @returns {Promise<Client>}
 */
async function connectSpectator() {
  const token = recall("operator") || recall("token") || undefined;
  try {
    return await Client.connect(SERVER, { spectate: true, token });
  } catch (error) {
    if (!(error instanceof StigmaError && error.code === CloseCode.TOKEN && recall("operator"))) throw error;
    remember("operator", "");
    return connectSpectator();
  }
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
  /** The name with which the client greets each connection. */
  #greetedAs = "";
  #onJoined;

  /** @param {(client: Client) => void} onJoined */
  constructor(onJoined) {
    this.#onJoined = onJoined;
    takeStoredName();
    const [name, token] = [find("name", HTMLInputElement), find("join-token", HTMLInputElement)];
    // The form then refuses a bad name, before the present ship is given up for it.
    name.addEventListener("input", () => {
      const fault = faultInName(name.value.trim());
      name.setCustomValidity(fault ? sentence(fault) : "");
    });
    onSubmit("name-form", async () => {
      await this.#rename(name.value.trim());
      name.value = recall("name");
    });
    const joinFromBanner = () => {
      if (!token.hidden) remember("token", token.value.trim());
      this.join();
    };
    onSubmit("banner-form", joinFromBanner);
    byId("banner-swap").addEventListener("click", () => {
      remember("spectate", recall("spectate") ? "" : "yes");
      joinFromBanner();
    });
    byId("swap-role").addEventListener("click", () => (recall("spectate") ? this.play() : this.#watch()));
    addEventListener("pagehide", () => {
      // The key is stored only while no page has it, so a copy of this tab gets a seat of its own.
      remember("key", (this.client?.key ?? this.#key)?.join() ?? "");
      storeName();
      this.client?.leave({ keepSeat: true });
      this.client = null;
    });
    addEventListener("pageshow", (event) => {
      if (!event.persisted) return;
      takeStoredName();
      this.join();
    });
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
    remember("name", (this.#greetedAs = name));
    const box = find("name", HTMLInputElement);
    box.value = name;
    box.setCustomValidity("");
    try {
      const login = { name, token: recall("token") || undefined, key: this.#key };
      const client = await (recall("spectate") ? connectSpectator() : Client.connect(SERVER, login));
      if (thisTry === this.#tries) this.#adopt(client);
      else client.leave();
    } catch (error) {
      if (thisTry !== this.#tries) return;
      const isShutOut = error instanceof StigmaError && SHUT_OUT.includes(error.code);
      if (!isShutOut || !recall("operator") || recall("spectate")) return this.#explain(error, isQuiet);
      remember("spectate", "yes");
      await this.join();
      say(`${sentence(error)} You are watching with no ship.`);
    }
  }

  /** @param {Client} client */
  #adopt(client) {
    [this.client, this.#key] = [client, undefined];
    setText("swap-role", client.isSpectator ? "Join with a ship" : "Watch with no ship");
    this.#onJoined(client);
    this.check();
  }

  /** Has a spectator join as a player. */
  play() {
    remember("spectate", "");
    this.join();
  }

  /** Has a player go on as a spectator. They keep their ship unless the game lets them watch. */
  async #watch() {
    if (!(await ask("Watch with no ship?", `You leave the game as a player. ${LOSS}`, "Watch"))) return;
    const thisTry = this.#tries;
    try {
      const client = await connectSpectator();
      if (thisTry !== this.#tries) return client.leave();
      this.#tries++;
      clearTimeout(this.#retry);
      this.client?.leave();
      remember("spectate", "yes");
      this.#adopt(client);
    } catch (error) {
      say(sentence(error));
    }
  }

  /** @param {string} name */
  async #rename(name) {
    const { client } = this;
    if (!name || name === recall("name")) return;
    if (!client || client.isSpectator) return remember("name", name);
    if (hasMessage(client.schema, "Rename", "text") && !recall("token")) {
      remember("name", name);
      return client.send({ Rename: name });
    }
    const why = recall("token") ? "A name that your token gives comes first, and an account keeps its ship." : LOSS;
    if (!(await ask("Join afresh under this name?", `A pilot is named on joining. ${why}`, "Join afresh"))) return;
    remember("name", name);
    this.join();
  }

  /** Call it when the client has come back on a new connection. With a new seat, it has the name that it began with. */
  handleReturn() {
    const [{ client }, name] = [this, recall("name")];
    const hasOldName = client?.status === "playing" && !client.isSpectator && !client.hasKeptSeat;
    if (hasOldName && name !== this.#greetedAs && hasMessage(client.schema, "Rename", "text"))
      client.send({ Rename: name });
  }

  /** Brings the banner up to date. */
  check() {
    const { client } = this;
    // With it, an operator can look anywhere in a game that lets players see only round their ships.
    if (recall("operator")) client?.showOperatorToken(recall("operator").slice(0, 1024));
    if (client?.error) {
      [this.client, this.#key] = [null, client.error.mayPass ? client.key : undefined];
      this.#explain(client.error, false);
    } else if (client && document.body.dataset.status !== client.status) {
      if (client.status === "playing") show("playing");
      else show("resuming", "Reconnecting…", "The server is restarting, or the connection was lost.");
    }
  }

  /**
   * @param {unknown} error
   * @param {boolean} isQuiet
   */
  #explain(error, isQuiet) {
    if (!(error instanceof StigmaError)) {
      // It is the name or a token, and the same would fail again.
      const isOperators = recall("spectate") && recall("operator");
      remember(faultInName(recall("name")) ? "name" : isOperators ? "operator" : "token", "");
      show("out", "Cannot join", sentence(error));
    } else if (error.kind === "unsupported") {
      return show("out", "This browser cannot reach the server", sentence(error));
    } else if (error.mayPass) {
      this.#retry = setTimeout(() => this.join(true), RETRY_MS);
      if (isQuiet && error.kind === "discovery") return;
      const title = REFUSALS[error.code ?? -1] ?? "Cannot reach the server";
      return show("out", title, `${error.kind === "closed" ? "" : sentence(error)} This page keeps trying.`);
    } else {
      show("out", REFUSALS[error.code ?? -1] ?? "The connection has ended", sentence(error));
    }
    byId("banner-form").hidden = false;
    byId("join-token").hidden = !(error instanceof StigmaError && error.code === CloseCode.TOKEN);
    setText("banner-swap", recall("spectate") ? "Play instead" : "Only watch");
  }
}
