// A crawl's figures, and its chart.

import { api } from "./api.js";
import { CLASSES, drawChart } from "./chart.js";
import { urlInput, urlsIn } from "./crawls.js";
import { field, fold, form, h, longList, note, number, outLink, setText, show } from "./dom.js";

const LIVE_SECONDS = 300;
const RATE_SECONDS = 5;
const FIGURES = ["Downloaded", "Failed", "Queued", "Open", "Per second", "Size"];

export function progress(panel, { id, ask, isReadOnly, signal }) {
  const values = FIGURES.map(() => h("dd", {}, "–"));
  const chart = h("div", { class: "chart" });
  const legend = CLASSES.map(([kind, label]) => h("li", { "data-kind": kind }, label));
  const [outcomes, skipped, setup] = [h("p", {}), h("p", {}), h("div", {})];
  show(
    panel,
    h("dl", { class: "figures" }, FIGURES.map((label, index) => h("div", {}, h("dt", {}, label), values[index]))),
    h("div", { class: "line" }, h("h2", {}, "Answers a second"), h("ul", { class: "legend" }, legend)),
    chart,
    h("div", { class: "grid wide" }, h("div", {}, h("h2", {}, "Statuses"), outcomes), h("div", {}, h("h2", {}, "Skipped"), skipped)),
    setup,
    !isReadOnly && fold("Add targets", () => targetsForm(id)),
  );

  // For each second, the answers in it by class.
  let seconds = new Map();
  let place = { run: 0, after: 0 };
  let span = [0, 0];
  let drawnFor, listed;
  const redraw = () => drawChart(chart, seconds, ...span);
  addEventListener("resize", redraw, { signal });

  async function extendTimeline() {
    const news = await ask("/timeline", place).catch(error => {
      if (error.status !== 409) throw error; // there is no crawl file yet
      return { ...place, counts: [] };
    });
    if (news.run !== place.run) seconds = new Map();
    for (const [second, kind, count] of news.counts) {
      const counts = seconds.get(second) ?? {};
      seconds.set(second, { ...counts, [kind]: (counts[kind] ?? 0) + count });
    }
    place = { run: news.run, after: news.after };
    return news.now;
  }

  return async crawl => {
    const { stats } = crawl;
    const isLive = crawl.state === "running";
    if (listed !== (listed = crawl.urls.length)) show(setup, fold("Targets and options", () => setupOf(crawl)));
    if (!isLive && drawnFor === (drawnFor = JSON.stringify(crawl))) return;
    const now = await extendTimeline();
    const times = [...seconds.keys()].sort((a, b) => a - b);
    const last = (isLive && now) || (times.at(-1) ?? 0);
    span = [Math.max(times[0] ?? last, isLive ? last - LIVE_SECONDS : 0), last];
    redraw();
    // The second that is not over yet would pull the rate down.
    const rate = isLive ? rateIn(seconds, Math.max(span[0], last - RATE_SECONDS), last - 1) : rateIn(seconds, ...span);
    const figures = [stats.downloaded, stats.failed, stats.queued, stats.in_flight, Math.round(rate * 10) / 10];
    [...figures.map(number), sizeOf(stats.size)].forEach((text, index) => setText(values[index], text));
    setText(outcomes, breakdown(stats.outcomes));
    setText(skipped, breakdown(stats.skipped));
  };
}

function rateIn(seconds, first, last) {
  const counts = [...seconds].filter(([second]) => first <= second && second <= last).flatMap(([, each]) => Object.values(each));
  return counts.reduce((sum, count) => sum + count, 0) / Math.max(1, last - first + 1);
}

function sizeOf(bytes) {
  const [scale, unit] = bytes >= 1e9 ? [1e9, "GB"] : bytes >= 1e6 ? [1e6, "MB"] : [1e3, "kB"];
  return `${(bytes / scale).toFixed(1)} ${unit}`;
}

function breakdown(counts) {
  const parts = Object.entries(counts).sort((a, b) => b[1] - a[1]);
  return parts.map(([name, count]) => `${name}: ${number(count)}`).join(" · ") || "None";
}

function setupOf({ urls, options }) {
  const given = Object.entries(options).map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
  return [longList(urls, url => outLink(url), "plain"), given.length > 0 && h("pre", {}, given.join("\n"))];
}

function targetsForm(id) {
  const [input, done] = [urlInput(), note("")];
  done.role = "status";
  return form({}, [h("div", { class: "ask" }, field("URLs to add", input), h("button", {}, "Add")), done], async data => {
    await api(`/crawls/${id}/targets`, { method: "POST", body: { urls: urlsIn(data) } });
    setText(done, `Added ${input.value}`);
    input.value = "";
  });
}
