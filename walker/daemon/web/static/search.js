// The search of a crawl's text.

import { field, form, h, input, note, rows } from "./dom.js";
import { caveats, downloads } from "./list.js";

const STEP = 20;
const MOST = 1000;

// "Show more" asks for the longer list from its start, so nothing is lost or doubled though the crawl goes on.
export function search(view) {
  const words = () => view.query.get("q");
  const limit = () => Math.min(MOST, parseInt(view.query.get("limit")) || STEP);
  const match = ({ url, title, pieces }) => [
    h(
      "div",
      { class: "line" },
      h("strong", {}, view.link(url, title)),
      /^https?:\/\//.test(url) && h("a", { class: "note", href: url, rel: "noreferrer" }, "Open on the site"),
    ),
    title && h("div", { class: "note url" }, view.link(url).textContent),
    h(
      "div",
      { class: "url" },
      pieces.map(([text, isFound]) => (isFound ? h("mark", {}, text) : text)),
    ),
  ];

  function ask(changes, options) {
    view.setQuery(changes, options);
    report.element.setAttribute("aria-busy", true);
    return report.reload();
  }

  async function showMore() {
    const shown = limit();
    await ask({ limit: shown + STEP }, { isStep: false });
    report.element.querySelectorAll("li strong a")[shown]?.focus();
  }

  const draw = ({ results, about }) => [
    caveats(about.notes),
    results.length
      ? rows(results, match)
      : note(about.complete ? "No page says that." : "None of the pages that were read says that."),
    h(
      "div",
      { class: "line foot" },
      about.more &&
        (limit() < MOST
          ? h("button", { class: "quiet", "data-key": "more", click: showMore }, "Show more")
          : note(`These are the first ${MOST}.`)),
      results.length > 0 && downloads(view, "/search", { q: words(), limit: MOST }, ["csv", "json"]),
    ),
  ];
  const report = view.report(
    get => words() && get("/search", { q: words(), limit: limit(), highlight: 1, about: 1 }),
    answer => answer && draw(answer),
  );
  const box = input({ type: "search", value: words(), required: true, "data-first": true });
  const controls = h("div", { class: "ask" }, field("Words to find", box), h("button", {}, "Search"));
  report.element.ariaLive = "polite";
  return [form({ role: "search" }, controls, () => void ask({ q: box.value, limit: null })), report.element];
}
