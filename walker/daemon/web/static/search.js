// The search of a crawl's text.

import { complaint, field, form, h, input, note, rows, show } from "./dom.js";
import { caveats, downloads } from "./list.js";
import { readable } from "./words.js";

const STEP = 20;
const MOST = 1000;

// "Show more" asks for the longer list from its start, so nothing is lost or doubled though the crawl goes on.
export function search(view) {
  const words = () => view.query.get("q");
  const limit = () => Math.min(MOST, parseInt(view.query.get("limit")) || STEP);
  const asked = () => ({ q: words(), semantic: view.query.get("semantic") });
  const match = ({ url, title, pieces, offset }) => [
    h(
      "div",
      { class: "line" },
      h("strong", {}, h("a", { href: sectionOf(url, pieces), rel: "noreferrer" }, title || readable(url))),
      h("span", { class: "note" }, view.link(url)),
    ),
    h(
      "div",
      { class: "url" },
      pieces.map(([text, isFound]) => (isFound ? h("mark", {}, text) : text)),
    ),
    h("details", { toggle: ({ target }) => showPassage(target, offset) }, h("summary", { class: "note" }, "Passage")),
  ];

  // Making a passage parses its page, so it is asked for only when it is opened.
  async function showPassage(fold, offset) {
    if (!fold.open || fold.querySelector("pre")) return;
    const place = fold.appendChild(h("pre", { class: "inside url" }, "Working…"));
    try {
      show(place, (await view.get("/search", { ...asked(), offset, limit: 1 })).results[0]?.passage);
    } catch (error) {
      place.replaceWith(complaint(error));
    }
  }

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
      ? rows(
          results.map((result, offset) => ({ ...result, offset })),
          match,
        )
      : note(about.complete ? "No page says that." : "None of the pages that were read says that."),
    h(
      "div",
      { class: "line foot" },
      about.more &&
        (limit() < MOST
          ? h("button", { class: "quiet", "data-key": "more", click: showMore }, "Show more")
          : note(`These are the first ${MOST}.`)),
      results.length > 0 && downloads(view, "/search", { ...asked(), limit: MOST }, ["csv", "json"]),
    ),
  ];

  // Each request embeds some more pages, so it is repeated until all are done.
  async function load(get) {
    const answer = await get("/search", { ...asked(), limit: limit(), highlight: 1, brief: 1, about: 1 });
    if (answer.about.embedding) setTimeout(() => report.reload());
    return answer;
  }

  const report = view.report(
    get => words() && load(get),
    answer => answer && draw(answer),
  );
  const box = input({ type: "search", value: words(), required: true, "data-first": true });
  const byMeaning = h("input", { type: "checkbox", checked: Boolean(asked().semantic) });
  const controls = [
    h("div", { class: "ask" }, field("Words to find", box), h("button", {}, "Search")),
    h("label", { class: "flag" }, byMeaning, "Rank by meaning too (downloads a model the first time)"),
  ];
  const submit = () => void ask({ q: box.value, semantic: byMeaning.checked && 1, limit: null });
  report.element.ariaLive = "polite";
  return [form({ role: "search" }, controls, submit), report.element];
}

// A section that has no anchor is reached by a text fragment, from the first match and the words just before it.
function sectionOf(url, pieces) {
  if (!/^https?:\/\//.test(url)) return null;
  const at = pieces.findIndex(([, isFound]) => isFound);
  if (url.includes("#") || at < 0) return url;
  const encoded = text => encodeURIComponent(text.toWellFormed()).replaceAll("-", "%2D");
  const before = (pieces[at - 1]?.[0] ?? "").replace(/^…/, "").trim().split(" ").slice(-2).join(" ");
  return `${url}#:~:text=${before && `${encoded(before)}-,`}${encoded(pieces[at][0])}`;
}
