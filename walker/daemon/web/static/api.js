const POLL_EVERY = 1000;

// Paths are relative, so that the dashboard works wherever it is mounted.
export async function api(path, { method = "GET", body, query, signal } = {}) {
  const address = `api${path}${query ? "?" + new URLSearchParams(query) : ""}`;
  const headers = body ? { "Content-Type": "application/json" } : {};
  const response = await fetch(address, { method, headers, body: body && JSON.stringify(body), signal });
  if (response.status === 401) location.reload();
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

// Calls `step` every second until `signal` ends it. An answer that is an error ends it too, and is thrown.
export async function poll(signal, step) {
  const offline = document.getElementById("offline");
  while (!signal.aborted) {
    try {
      if (!document.hidden) await step();
      offline.hidden = true;
    } catch (error) {
      if (error.status < 500) throw error;
      if (!signal.aborted) offline.hidden = false;
    }
    await new Promise(resolve => setTimeout(resolve, POLL_EVERY));
  }
}
