// Every URL of the latest run: as a table, and by folder.

import { badge, h, rows } from "./dom.js";
import { list } from "./list.js";
import { counted, number, size } from "./words.js";

const FIGURES = {
  depth: ["Depth", number],
  inlinks: ["Inlinks", number],
  outlinks: ["Outlinks", number],
  words: ["Words", number],
  size: ["Size", size],
  elapsed: ["Time", seconds => `${number(Math.round(seconds * 1000))} ms`],
};

export const statusOf = (status, error) =>
  error || !status
    ? badge(error ?? "no answer", "failed")
    : badge(String(status), status === 304 ? "2xx" : `${Math.floor(status / 100)}xx`);

export function pages(view) {
  function table({ pages }, { valueOf, set }) {
    function head(name, label) {
      const order = { [name]: "ascending", [`-${name}`]: "descending" }[valueOf("sort")];
      const click = () => set({ sort: (order ? order === "ascending" : name in FIGURES) ? `-${name}` : name });
      return h(
        "th",
        { "aria-sort": order, class: name in FIGURES && "figure" },
        h("button", { class: "repeats", "data-key": `sort ${name}`, click }, label),
      );
    }
    const row = page =>
      h(
        "tr",
        {},
        h(
          "th",
          { scope: "row" },
          view.link(page.url),
          page.hops > 0 && page.final && h("div", { class: "note" }, "→ ", view.link(page.final)),
        ),
        h("td", {}, statusOf(page.status, page.error)),
        h("td", { class: "url text" }, page.title),
        h("td", {}, page.indexable === null ? "–" : page.indexable ? "yes" : "no"),
        Object.entries(FIGURES).map(([name, [, inWords]]) =>
          h("td", { class: "figure" }, page[name] === null ? "–" : inWords(page[name])),
        ),
      );
    const labels = [
      ["url", "URL"],
      ["status", "Status"],
      ["title", "Title"],
      ["indexable", "Indexable"],
      ...Object.entries(FIGURES).map(([name, [label]]) => [name, label]),
    ];
    const heads = h(
      "thead",
      {},
      h(
        "tr",
        {},
        labels.map(each => head(...each)),
      ),
    );
    return (
      pages.length > 0 &&
      h("div", { class: "scroller" }, h("table", { class: "pages" }, heads, h("tbody", {}, pages.map(row))))
    );
  }
  return list(view, {
    path: "/pages",
    filters: { q: "Filter by words, or by a column as in status>=400" },
    more: ["sort"],
    formats: ["csv", "json"],
    draw: table,
    empty: () => "No URL has been fetched yet.",
  });
}

export function tree(view) {
  const entry = ({ name, url, title, count, at }) => [
    at
      ? [
          h("a", { class: "url folder", href: view.address("tree", { at }) }, name),
          h("span", { class: "count" }, counted(count, "page")),
        ]
      : view.link(url, name),
    !at && title && h("span", { class: "note url" }, " ", title),
  ];
  const draw = ({ entries, trail, orphans }) => [
    h(
      "nav",
      { class: "trail", "aria-label": "Folders" },
      trail.map(({ name, at }) => h("a", { class: "url", href: view.address("tree", at && { at }) }, name)),
    ),
    rows(entries, entry, "plain"),
    orphans > 0 &&
      h(
        "p",
        {},
        h(
          "a",
          { href: view.address("tree", { kind: "orphans" }) },
          `${counted(orphans, "page")} in the sitemap, but linked from nowhere`,
        ),
      ),
  ];
  return list(view, {
    path: "/tree",
    more: ["at"],
    size: 100,
    formats: ["xml", "html", "dot", "json"],
    draw,
    empty: () => "There is no page here.",
  });
}
