// Requests to the server. The token moves from the link to this origin's storage.

const TOKEN_KEY = "taxograph-token";
const TAB_KEY = "taxograph-tab";

const linkToken = new URLSearchParams(location.search).get("token");
if (linkToken) {
  localStorage.setItem(TOKEN_KEY, linkToken);
  history.replaceState(null, "", location.pathname + location.hash);
}
if (!sessionStorage.getItem(TAB_KEY)) sessionStorage.setItem(TAB_KEY, Math.random().toString(36).slice(2));

function getToken() {
  return localStorage.getItem(TOKEN_KEY) ?? "";
}

/** Send a request and return its response, whatever the status. Throws if the server is unreachable. */
export async function sendUncheckedRequest(path, { headers, ...options } = {}) {
  const identity = { Authorization: `Bearer ${getToken()}`, "X-Tab-Id": sessionStorage.getItem(TAB_KEY) };
  try {
    return await fetch(path, { ...options, headers: { ...identity, ...headers } });
  } catch {
    throw new Error("The server does not respond. Start “taxograph serve” again: your earlier answers are saved.");
  }
}

/** Send a request, and throw an Error with the server's message unless it succeeds. */
export async function sendRequest(path, parameters = {}, options = {}) {
  const response = await sendUncheckedRequest(`${path}?${new URLSearchParams(parameters)}`, options);
  if (response.ok) return response;
  if (response.status === 401) throw new Error("Open the link that “taxograph serve” printed. It has the access token.");
  const body = await response.json().catch(() => ({}));
  throw new Error(body.detail ?? `The server failed with the status ${response.status}. Its terminal shows the cause.`);
}

export async function getJson(path, parameters) {
  return (await sendRequest(path, parameters)).json();
}

export async function postJson(path, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await sendRequest(path, {}, options)).json();
}
