// The first page: every crawl with its health, and the form that starts one.

import { api, poll } from "./api.js";
import { stateOf } from "./crawl.js";
import { badge, field, form, h, input, note, redraw, setText, show } from "./dom.js";
import { optionsForm, urlInput, urlsIn, withLabels } from "./options.js";
import { keepQuery } from "./place.js";
import { counted, moment, number, readable } from "./words.js";

const FILTERED_FROM = 6;

export async function showCrawls(main, { query, signal, restore }) {
  document.title = "Crawls · walker";
  const [list, empty, heading] = [h("ul", { class: "rows crawls" }), note(), h("h1", { tabindex: -1 }, "Crawls")];
  const words = input({ type: "search", value: query.get("q"), "data-key": "q", input: typed });
  const filter = h("div", { class: "filters", role: "search", hidden: true }, field("Filter", words));
  const rows = new Map();
  show(main, heading, h("section", {}, startForm()), h("section", { "aria-label": "Crawls" }, filter, list, empty));
  heading.focus({ preventScroll: true });

  function typed() {
    keepQuery(new URLSearchParams(words.value ? { q: words.value } : {}), { isStep: false });
    sift();
  }

  function sift() {
    for (const each of list.children)
      each.hidden = !each.textContent.toLowerCase().includes(words.value.trim().toLowerCase());
    filter.hidden = rows.size < FILTERED_FROM && !words.value;
    setText(
      empty,
      !rows.size
        ? "There is no crawl yet."
        : list.querySelector("li:not([hidden])")
          ? ""
          : "Nothing matches the filter.",
    );
  }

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
    sift();
    restore?.();
    restore = null;
  });
}

// A row is changed in place, so that it keeps the focus.
function row({ id, urls }) {
  const [badges, figures, when] = [h("span", { class: "badges" }), h("span", {}), h("span", {})];
  const link = h("a", { class: "url", href: `#/${id}` }, readable(urls[0]), urls.length > 1 && " and others");
  return {
    element: h("li", {}, h("div", { class: "line" }, link, badges), h("div", { class: "line note" }, figures, when)),
    update(crawl) {
      const { health, stats, webhook } = crawl;
      redraw(badges, [health, crawl.state, crawl.condition?.label, webhook], () => [
        webhook?.last?.error && badge("webhook failing", "failed"),
        health && healthOf(health),
        stateOf(crawl),
      ]);
      setText(
        figures,
        [id, ...["downloaded", "failed", "queued"].map(name => `${number(stats[name])} ${name}`)].join(" · "),
      );
      setText(
        when,
        crawl.next_run_at ? `Next run ${moment(crawl.next_run_at)}` : moment(crawl.started_at ?? crawl.created_at),
      );
    },
  };
}

function healthOf({ broken, new: newly, warnings, complete, pages, needs_sign_in }) {
  if (needs_sign_in || !pages) return badge("site not seen", "caution");
  return [
    broken
      ? badge(`${number(broken)} broken${newly ? `, ${number(newly)} new` : ""}`, "broken")
      : complete
        ? badge("nothing broken", "fixed")
        : badge("partly checked", "unknown"),
    warnings > 0 && badge(counted(warnings, "warning"), "caution"),
  ];
}

function startForm() {
  const [urls, options] = [urlInput(), optionsForm()];
  const first = h("div", { class: "ask" }, field("URLs to crawl", urls), h("button", {}, "Start crawl"));
  return form({ class: "start" }, [first, h("details", {}, h("summary", {}, "Options"), options.element)], async () => {
    const body = { urls: urlsIn(urls.value), options: options.read() };
    const crawl = await api("/crawls", { method: "POST", body }).catch(withLabels);
    location.hash = `#/${crawl.id}`;
  });
}
