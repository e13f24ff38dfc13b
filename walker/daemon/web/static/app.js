// The address is #/ for the list, or #/ID/TAB?QUERY for one crawl.

import { api } from "./api.js";
import { showCrawl } from "./crawl.js";
import { showCrawls } from "./crawls.js";
import { h, show } from "./dom.js";

const main = document.querySelector("main");
const isReadOnly = (await api("")).read_only;
let leaving = new AbortController();

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [, id, tab, query] = location.hash.match(/^#\/([\w-]+)\/?(\w*)\??(.*)/) ?? [];
  try {
    if (id) {
      await showCrawl(main, { id, tab, query: new URLSearchParams(query), isReadOnly, signal });
    } else if (isReadOnly) {
      location.replace(`#/${(await api("/crawls", { signal })).crawls[0].id}`);
    } else {
      if (location.hash.startsWith("#token=")) history.replaceState(null, "", "#/");
      await showCrawls(main, signal);
    }
  } catch (error) {
    if (signal.aborted) return;
    show(main, h("p", { class: "notice bad", role: "alert" }, error.message), h("a", { href: "#/" }, "All crawls"));
  }
}

addEventListener("hashchange", route);
route();
