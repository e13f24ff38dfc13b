// A crawl's figures, and its chart.

import { CLASSES, drawChart } from "./chart.js";
import { h, setText } from "./dom.js";
import { number, size } from "./words.js";

const LIVE_SECONDS = 300;
const RATE_SECONDS = 5;
const FIGURES = ["Downloaded", "Failed", "Queued", "Open", "Size", "Per second"];

export function progress(view) {
  const values = FIGURES.map(() => h("dd", {}, "–"));
  const chart = h("div", { class: "chart" });
  const legend = CLASSES.map(([kind, label]) => h("li", { "data-kind": kind }, label));
  const [outcomes, skipped] = [h("p", {}), h("p", {})];

  // For each second, the answers in it by class.
  let seconds = new Map();
  let place = { run: 0, after: 0 };
  let span = [0, 0];
  const redraw = () => drawChart(chart, seconds, ...span);
  addEventListener("resize", redraw, { signal: view.signal });

  async function extendTimeline(get) {
    const news = await get("/timeline", place);
    if (news.run !== place.run) seconds = new Map();
    for (const [second, kind, count] of news.counts) {
      const counts = seconds.get(second) ?? {};
      seconds.set(second, { ...counts, [kind]: (counts[kind] ?? 0) + count });
    }
    place = { run: news.run, after: news.after };
    const isLive = view.crawl.state === "running";
    const times = [...seconds.keys()].sort((a, b) => a - b);
    const last = (isLive && news.now) || (times.at(-1) ?? 0);
    span = [Math.max(times[0] ?? last, isLive ? last - LIVE_SECONDS : 0), last];
    redraw();
    // The second that is not over yet would pull the rate down.
    const rate = isLive ? rateIn(seconds, Math.max(span[0], last - RATE_SECONDS), last - 1) : rateIn(seconds, ...span);
    setText(values.at(-1), number(Math.round(rate * 10) / 10));
  }

  view.onCrawl(({ stats }) => {
    const figures = [stats.downloaded, stats.failed, stats.queued, stats.in_flight];
    [...figures.map(number), size(stats.size)].forEach((text, index) => setText(values[index], text));
    setText(outcomes, breakdown(stats.outcomes));
    setText(skipped, breakdown(stats.skipped));
  });
  return [
    h(
      "dl",
      { class: "figures" },
      FIGURES.map((label, index) => h("div", {}, h("dt", {}, label), values[index])),
    ),
    h("div", { class: "line" }, h("h2", {}, "Answers a second"), h("ul", { class: "legend" }, legend)),
    view.report(extendTimeline, () => null).element,
    chart,
    h(
      "div",
      { class: "columns" },
      h("div", {}, h("h2", {}, "Statuses"), outcomes),
      h("div", {}, h("h2", {}, "Skipped"), skipped),
    ),
  ];
}

function rateIn(seconds, first, last) {
  const counts = [...seconds]
    .filter(([second]) => first <= second && second <= last)
    .flatMap(([, each]) => Object.values(each));
  return counts.reduce((sum, count) => sum + count, 0) / Math.max(1, last - first + 1);
}

function breakdown(counts) {
  const parts = Object.entries(counts).sort((a, b) => b[1] - a[1]);
  return parts.map(([name, count]) => `${name}: ${number(count)}`).join(" · ") || "None";
}
