// The first page: every crawl, and the form that starts one.

import { api, poll } from "./api.js";
import { badge, field, fold, form, h, moment, note, number, setBadge, setText, show } from "./dom.js";

const FIGURES = ["downloaded", "failed", "queued"];
const FLAGS = { check: "Check links to other sites", assets: "Fetch assets", sitemaps: "Read sitemaps" };

export async function showCrawls(main, signal) {
  document.title = "Crawls · walker";
  const list = h("ul", { class: "rows crawls" });
  const empty = note("There is no crawl yet.");
  const heading = h("h1", { tabindex: -1 }, "Crawls");
  const rows = new Map();
  empty.hidden = true;
  show(main, heading, h("section", {}, startForm()), h("section", { "aria-label": "Crawls" }, list, empty));
  heading.focus();
  await poll(signal, async () => {
    const { crawls } = await api("/crawls", { signal });
    const gone = new Set(rows.keys());
    for (const crawl of crawls) {
      if (!gone.delete(crawl.id)) {
        rows.set(crawl.id, row(crawl));
        list.prepend(rows.get(crawl.id).element);
      }
      rows.get(crawl.id).update(crawl);
    }
    for (const id of gone) {
      rows.get(id).element.remove();
      rows.delete(id);
    }
    empty.hidden = crawls.length > 0;
  });
}

// A row is changed in place, so that it keeps the focus.
function row({ id, urls }) {
  const state = badge("");
  const [figures, when] = [h("span", {}), h("span", {})];
  const link = h("a", { class: "url", href: `#/${id}` }, urls[0], urls.length > 1 && " and others");
  return {
    element: h("li", {}, h("div", { class: "line" }, link, state), h("div", { class: "line note" }, figures, when)),
    update(crawl) {
      setBadge(state, crawl.state);
      setText(figures, [id, ...FIGURES.map(name => `${number(crawl.stats[name])} ${name}`)].join(" · "));
      setText(when, crawl.next_run_at ? `Next run ${moment(crawl.next_run_at)}` : moment(crawl.started_at ?? crawl.created_at));
    },
  };
}

export function urlInput() {
  return h("input", { name: "urls", required: true, inputmode: "url", autocapitalize: "off", spellcheck: "false" });
}

export const urlsIn = data => data.get("urls").trim().split(/\s+/);

function startForm() {
  const input = (name, placeholder) => h("input", { name, placeholder, autocapitalize: "off" });
  const scopes = ["", "host", "prefix", "domain"].map(value => h("option", { value }, value || "default"));
  const options = () => [
    h(
      "div",
      { class: "grid" },
      field("Name", input("name")),
      field("Scope", h("select", { name: "scope" }, scopes)),
      field("Most pages", input("max-pages")),
      field("Greatest depth", input("max-depth")),
      field("Delay", input("delay", "0.5s")),
      field("Exclude", input("exclude"), "(regular expression)"),
      field("Repeat every", input("every", "24h")),
      field("Notify", input("notify"), "(webhook URL)"),
    ),
    Object.entries(FLAGS).map(([name, label]) =>
      h("label", { class: "flag" }, h("input", { type: "checkbox", name }), label),
    ),
  ];
  const first = h("div", { class: "ask" }, field("URLs to crawl", urlInput()), h("button", {}, "Start crawl"));
  return form({}, [first, fold("Options", options)], async data => {
    const given = [...data].filter(([name, value]) => name !== "urls" && value.trim());
    const options = Object.fromEntries(given.map(([name, value]) => [name, name in FLAGS || value.trim()]));
    const crawl = await api("/crawls", { method: "POST", body: { urls: urlsIn(data), options } });
    location.hash = `#/${crawl.id}`;
  });
}
