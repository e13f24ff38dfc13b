// What every tab of a crawl is given: its address, its links, and reports that follow the crawl.

import { api } from "./api.js";
import { complaint, h, note, redraw } from "./dom.js";
import { keepQuery, rememberFocus } from "./place.js";
import { readable } from "./words.js";

// While a crawl runs, a report rests for this many times as long as it took.
const REST = 3;
const LARGE = 10_000;

export class View {
  #reports = [];
  #listeners = [];

  constructor({ id, query, isReadOnly, signal }, crawl) {
    Object.assign(this, { id, query, isReadOnly, signal, crawl });
    this.origin = new URL(crawl.urls[0]).origin;
  }

  get = (path, query, signal = this.signal) => api(`/crawls/${this.id}${path}`, { query, signal });

  // A change to the crawl, whose answer is the crawl.
  async send(method, path, body) {
    const crawl = await api(`/crawls/${this.id}${path}`, { method, body });
    this.changedAt = performance.now();
    this.update(crawl);
    return crawl;
  }

  address = (tab, query) => `#/${this.id}/${tab}${query ? `?${new URLSearchParams(query)}` : ""}`;

  setQuery(changes, options) {
    for (const [name, value] of Object.entries(changes)) value ? this.query.set(name, value) : this.query.delete(name);
    keepQuery(this.query, options);
  }

  // A URL on the crawl's own site is shown as its path. Every one leads to its detail.
  link(url, text) {
    const short = url.startsWith(this.origin + "/") ? url.slice(this.origin.length) : url;
    return h(
      "a",
      { class: "url", href: this.address("page", { url }), title: url },
      text || (short === "/" ? "/ (home)" : readable(short)),
    );
  }

  onCrawl(listener) {
    this.#listeners.push(listener);
    listener(this.crawl);
  }

  update(crawl) {
    this.crawl = crawl;
    for (const listener of this.#listeners) listener(crawl);
    for (const report of this.#reports) report.follow();
  }

  // An element that shows `draw(await load(get))`, and does so again whenever the crawl has moved on.
  report(load, draw) {
    const report = new Report(this, load, draw);
    this.#reports.push(report);
    return report;
  }

  async whenDrawn() {
    for (const report of this.#reports) await report.loading;
  }
}

class Report {
  element = h("div", {}, note("Working…"));
  #asking;
  #revision;
  #restUntil = 0;

  constructor(view, load, draw) {
    Object.assign(this, { view, load, draw });
    if (view.crawl.stats.downloaded > LARGE)
      this.element.append(note("A large crawl takes a while to read the first time."));
    this.reload();
  }

  follow() {
    const isDue =
      this.view.crawl.state === "running" ? performance.now() > this.#restUntil : this.#revision !== this.#current;
    if (isDue && !this.#asking) this.reload();
  }

  // An answer that is still on its way is dropped, so that a slow one cannot replace a newer one.
  reload() {
    this.#asking?.abort();
    this.#asking = new AbortController();
    return (this.loading = this.#ask(AbortSignal.any([this.#asking.signal, this.view.signal])));
  }

  get #current() {
    const { state, stats, ended_at, options, urls } = this.view.crawl;
    return JSON.stringify([state, stats, ended_at, options, urls]);
  }

  async #ask(signal) {
    const start = performance.now();
    let answer, problem;
    this.#revision = this.#current;
    try {
      answer = await this.load((path, query) => this.view.get(path, query, signal));
    } catch (error) {
      problem = error;
    }
    if (signal.aborted) return;
    this.#asking = null;
    this.#restUntil = performance.now() + REST * (performance.now() - start);
    if (problem?.isOutage || problem?.status === 429) this.#revision = null;
    if (problem?.isOutage) return;
    const refocus = this.element.contains(document.activeElement) && rememberFocus();
    const { state, options } = this.view.crawl;
    redraw(this.element, [answer, problem?.message, state, options, `${this.view.query}`], () =>
      problem ? complaint(problem) : this.draw(answer),
    );
    this.element.removeAttribute("aria-busy");
    if (refocus) refocus();
  }
}
