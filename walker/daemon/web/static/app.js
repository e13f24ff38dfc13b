// The address is #/ for the list, or #/ID/TAB?QUERY for one crawl.

import { api, patiently } from "./api.js";
import { showCrawl } from "./crawl.js";
import { showCrawls } from "./crawls.js";
import { complaint, h, show } from "./dom.js";
import { arrive } from "./place.js";

const main = document.querySelector("main");
let leaving = new AbortController();
let isReadOnly;

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const restore = arrive();
  const [, id, tab, query] = location.hash.match(/^#\/([\w-]+)\/?(\w*)\??(.*)/) ?? [];
  try {
    isReadOnly ??= (await patiently(signal, () => api("", { signal }))).read_only;
    if (id) {
      await showCrawl(main, { id, tab, query: new URLSearchParams(query), isReadOnly, signal, restore });
    } else if (isReadOnly) {
      location.replace(`#/${(await patiently(signal, () => api("/crawls", { signal }))).crawls[0].id}`);
    } else {
      if (location.hash.startsWith("#token=")) history.replaceState(null, "", "#/");
      await showCrawls(main, { query: new URLSearchParams(location.hash.split("?")[1]), signal, restore });
    }
  } catch (error) {
    if (!signal.aborted) show(main, complaint(error), h("a", { href: "#/" }, "All crawls"));
  }
}

// The second click of a double click would land on whatever the first has put there.
addEventListener(
  "click",
  event => {
    if (event.detail > 1 && event.target.closest("button:not(.repeats)")) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);
addEventListener("hashchange", route);
route();
