// The daemon's API, and what to do while it does not answer.

const POLL_EVERY = 1000;

// Paths are relative, so that the dashboard works wherever it is mounted.
export function addressOf(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `api${path}${given.length ? "?" + new URLSearchParams(given) : ""}`;
}

// An error has the `status` of the response, or `isOutage` if there was none from the daemon.
export async function api(path, options = {}) {
  const { method = "GET", body, query, signal } = options;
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
  if (response.status === 401) return signInAgain().then(() => api(path, options));
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

// A dialog asks for the token, so that the page under it keeps what was typed. Every refused request waits for it.
let signingIn;
function signInAgain() {
  const dialog = document.getElementById("signin");
  const [form, refusal] = [dialog.querySelector("form"), dialog.querySelector("[role=alert]")];
  form.onsubmit = async event => {
    event.preventDefault();
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch("signin", { method: "POST", body, redirect: "manual" }).catch(() => null);
    refusal.hidden = response?.status !== 401;
    if (refusal.hidden) dialog.close();
  };
  dialog.showModal();
  return (signingIn ??= new Promise(resolve => (dialog.onclose = resolve)).then(() => {
    form.reset();
    signingIn = null;
  }));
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
      for (const notice of document.querySelectorAll(".outage")) notice.remove();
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
