// Requests to the server's HTTP API.

/** The server's HTTP address. The page is there, or is `viewer` under it. */
export const SERVER = new URL(".", document.baseURI);

const TIMEOUT_MS = 5000;

/**
 * @param {string} path
 * @param {string} token The operator's, or "" for none.
 * @param {unknown} [json] With this it is a POST.
 */
export function request(path, token = "", json) {
  const headers = new Headers();
  // A header cannot hold every character, and no token has the others.
  if (token) headers.set("authorization", `Bearer ${token.replace(/[^ -~]/g, "?")}`);
  if (json) headers.set("content-type", "application/json");
  const post = json ? { method: "POST", body: JSON.stringify(json) } : {};
  return fetch(new URL(path, SERVER), { ...post, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
}
