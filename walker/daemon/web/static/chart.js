// The two bar charts: answers over time, and a figure over the runs.

import { h, show, svg } from "./dom.js";
import { moment, number } from "./words.js";

export const CLASSES = [
  ["2xx", "2xx and 304"],
  ["3xx", "Redirect"],
  ["4xx", "4xx"],
  ["5xx", "5xx"],
  ["failed", "No answer"],
];

const [HEIGHT, LEFT, TOP, BOTTOM] = [200, 44, 10, 24];
const NARROWEST_BAR = 6;
const FEWEST_BARS = 30;
const FEWEST_RUNS = 12;

// Stacked bars: the height is the rate, and the colours are the classes of status.
export function drawChart(holder, seconds, first, last) {
  const width = Math.max(holder.clientWidth, 4 * LEFT);
  const step = Math.ceil((last - first + 1) / Math.max(1, Math.floor((width - LEFT) / NARROWEST_BAR)));
  const bars = Array.from({ length: Math.max(FEWEST_BARS, Math.ceil((last - first + 1) / step)) }, () => ({}));
  for (const [second, counts] of seconds) {
    const bar = bars[Math.floor((second - first) / step)] ?? {};
    for (const [kind, count] of Object.entries(counts)) bar[kind] = (bar[kind] ?? 0) + count / step;
  }
  const peak = Math.max(...bars.map(bar => Object.values(bar).reduce((sum, rate) => sum + rate, 0)));
  const top = roundedUp(peak || 1);
  const slot = (width - LEFT) / bars.length;
  const y = rate => HEIGHT - BOTTOM - (rate / top) * (HEIGHT - TOP - BOTTOM);

  const rules = [0, top / 2, top].map(rate => [
    svg("line", { x1: LEFT, x2: width, y1: y(rate), y2: y(rate) }),
    svg("text", { x: LEFT - 6, y: y(rate) + 4, "text-anchor": "end" }, number(rate)),
  ]);
  const blocks = bars.map((bar, index) => {
    let reached = 0;
    return CLASSES.filter(([kind]) => bar[kind]).map(([kind, label]) => {
      const height = Math.max(1, y(0) - y(bar[kind]));
      const box = { x: LEFT + index * slot, y: y((reached += bar[kind])), width: slot * 0.85, height };
      const tip = `${clock(first + index * step)}, ${label}: ${number(bar[kind])} a second`;
      return svg("rect", { ...box, "data-kind": kind }, svg("title", {}, tip));
    });
  });
  const times = seconds.size > 0 && [
    svg("text", { x: LEFT, y: HEIGHT - 6 }, clock(first)),
    svg("text", { x: width, y: HEIGHT - 6, "text-anchor": "end" }, clock(first + bars.length * step)),
  ];
  const label = `Answers a second over time, ${number(peak)} at most`;
  show(holder, svg("svg", { width, height: HEIGHT, role: "img", "aria-label": label }, rules, blocks, times));
}

// A bar for each run, oldest first. A run whose figure is not known has none, and one of zero has a sliver.
export function drawHistory(runs, name, label) {
  const peak = Math.max(...runs.map(run => run[name] ?? 0));
  const slot = 100 / Math.max(FEWEST_RUNS, runs.length);
  const bars = runs.map((run, index) => {
    const height = Math.max(3, (100 * run[name]) / (peak || 1));
    const box = { x: `${index * slot}%`, y: `${100 - height}%`, width: `${slot * 0.8}%`, height: `${height}%` };
    const kind = name === "pages" ? "3xx" : run[name] ? "broken" : "fixed";
    return (
      run[name] !== null &&
      svg("rect", { ...box, "data-kind": kind }, svg("title", {}, `${moment(run.started_at)}: ${number(run[name])}`))
    );
  });
  const description = `${label} in each run: ${runs.map(run => run[name] ?? "not known").join(", ")}`;
  return [
    h("div", { class: "line note" }, label, h("span", {}, `${number(peak)} at most`)),
    svg("svg", { class: "history", role: "img", "aria-label": description }, bars),
  ];
}

function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find(each => each * unit >= value * 0.999);
}

const clock = second => new Date(second * 1000).toLocaleTimeString();
