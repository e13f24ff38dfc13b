// The daemon's API, and what to do while it does not answer.

const POLL_EVERY = 1000;

// Paths are relative, so that the dashboard works wherever it is mounted.
export function addressOf(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `api${path}${given.length ? "?" + new URLSearchParams(given) : ""}`;
}

// An error has the `status` of the response, or `isOutage` if there was none from the daemon.
export async function api(path, { method = "GET", body, query, signal } = {}) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  let response, answer;
  try {
    response = await fetch(addressOf(path, query), { method, headers, body: body && JSON.stringify(body), signal });
    answer = await response.json();
  } catch (error) {
    if (signal?.aborted) throw error;
    const message = "The server did not answer, so that may not have been done. Try again when it is back.";
    throw Object.assign(new Error(message), { isOutage: true });
  }
  if (response.status === 401) location.reload();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

const pause = () => new Promise(resolve => setTimeout(resolve, POLL_EVERY));

// The result of `step`, which is tried again for as long as the server is away.
export async function patiently(signal, step) {
  const offline = document.getElementById("offline");
  for (; ; await pause()) {
    signal.throwIfAborted();
    try {
      const result = await step();
      offline.hidden = true;
      return result;
    } catch (error) {
      if (!(error.isOutage || error.status >= 500)) throw error;
      offline.hidden = false;
    }
  }
}

// Calls `step` every second until `signal` ends it or the server refuses it.
export async function poll(signal, step) {
  for (; !signal.aborted; await pause()) {
    if (!document.hidden) await patiently(signal, step);
  }
}
