// Sends each change to the server at once, and again until it has arrived. A change is as in saving.py.

const RETRY_MS = 1000;
// A browser finishes `keepalive` requests after their tab has closed, but takes only 64 KiB of them at a time.
const KEEPALIVE_BYTES = 60_000;

const listeners = new Set();
const unsaved = new Set(); // requests that have not been answered
let lastTime = 0;

export async function callOperator(datasetName, name, params, keepalive = false) {
  const response = await fetch(window.__fou__.getFetchUrl("/operators/execute"), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ operator_uri: `@leafcurate/review/${name}`, dataset_name: datasetName, params }),
    keepalive,
  });
  const answer = await response.json();
  if (!response.ok || answer.error) throw new Error(answer.error ?? response.statusText);
  return answer.result;
}

export async function save(datasetName, changes) {
  if (changes.length === 0) return;
  lastTime = Math.max(Date.now(), lastTime + 1);
  const params = { changes: changes.map((change) => ({ ...change, time: lastTime })) };
  const bytes = new Blob([JSON.stringify(params)]).size;
  const bytesUnderWay = [...unsaved].reduce((sum, other) => sum + other.bytes, 0);
  const request = { bytes, keepalive: bytesUnderWay + bytes < KEEPALIVE_BYTES, failed: false };
  unsaved.add(request);
  while (unsaved.has(request)) {
    announce();
    try {
      await callOperator(datasetName, "save", params, request.keepalive);
      unsaved.delete(request);
    } catch (error) {
      console.error(error);
      request.failed = true;
      announce();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
  announce();
}

export function useSaveStatus() {
  return window.React.useSyncExternalStore(subscribe, status);
}

function status() {
  if ([...unsaved].some((request) => request.failed)) return "failed";
  return unsaved.size > 0 ? "saving" : "saved";
}

function subscribe(listener) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function announce() {
  for (const listener of listeners) listener();
}

// Only what would not outlive the tab makes the browser ask before closing it.
window.addEventListener("beforeunload", (event) => {
  if ([...unsaved].some((request) => request.failed || !request.keepalive)) event.preventDefault();
});
