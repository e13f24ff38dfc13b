// Where the reader is in a view: the address, the scroll, the focus and the open folds. Back returns to all four.

const places = new Map();
let address;
history.scrollRestoration = "manual";

// The folds that are open in this view, by key.
export let openFolds = new Set();

// An element is told from others by its key or its address, and by how many like it come first.
const keyOf = element => element.dataset?.key ?? element.getAttribute?.("href");
const alike = key => [...document.querySelectorAll("main [data-key], main a")].filter(each => keyOf(each) === key);

export function rememberFocus() {
  const key = keyOf(document.activeElement);
  const index = key ? alike(key).indexOf(document.activeElement) : -1;
  return () => alike(key)[index]?.focus({ preventScroll: true });
}

function leave() {
  places.set(address, { top: scrollY, refocus: rememberFocus(), folds: openFolds });
}

// Returns what to call once the view is drawn.
export function arrive() {
  leave();
  const place = history.state?.isSeen && places.get(location.hash);
  history.replaceState({ isSeen: true }, "");
  address = location.hash;
  openFolds = place?.folds ?? new Set();
  if (!place) scrollTo(0, 0);
  return () => {
    if (!place) return;
    place.refocus();
    scrollTo(0, place.top);
  };
}

// Put the view's query in the address, without drawing the view again.
export function keepQuery(query, { isStep = true } = {}) {
  if (isStep) leave();
  const hash = (location.hash.split("?")[0] || "#/") + (query.size ? `?${query}` : "");
  history[isStep ? "pushState" : "replaceState"]({ isSeen: true }, "", hash);
  address = location.hash;
}
