// A crawl at a glance: what is broken now, what is new, and how its runs have gone.

import { drawHistory } from "./chart.js";
import { change, nothingChanged } from "./changes.js";
import { badge, h, note, redraw, rows } from "./dom.js";
import { NOT_SEEN, finding, nothingBroken } from "./findings.js";
import { caveats } from "./list.js";
import { deliveryOf } from "./settings.js";
import { counted, moment, number } from "./words.js";

const SHOWN = 5;
const CHANGES = ["broken", "fixed", "changed", "site-wide", "added", "removed"];
const ENDINGS = {
  exhausted: "finished",
  "max-pages": "page limit",
  "max-time": "time limit",
  idle: "idle timeout",
  aborted: "failed",
};

export function overview(view) {
  const broken = view.report(
    get => get("/findings", { about: 1, limit: SHOWN, kind: "failing" }),
    answer => brokenNow(view, answer),
  );
  const news = view.report(
    get => get("/diff", { about: 1, limit: SHOWN }),
    answer => sinceLastRun(view, answer),
  );
  const runs = view.report(
    get => get("/runs"),
    ({ runs }) => history(view, runs),
  );
  const alerts = h("div", {});
  view.onCrawl(({ webhook }) =>
    redraw(alerts, webhook, () => webhook && [h("h2", {}, "Webhook"), h("p", {}, deliveryOf(webhook))]),
  );
  const part = (title, { element }) => h("div", { role: "group", "aria-label": title }, h("h2", {}, title), element);
  return [
    h("div", { class: "columns" }, part("Broken now", broken), part("Since the last run", news)),
    part("Runs", runs),
    alerts,
  ];
}

function figures(items) {
  const figure = ([count, label, href, kind]) =>
    h("a", { href, "data-kind": count ? kind : "unknown" }, h("strong", {}, number(count)), " ", label);
  return h("div", { class: "tiles" }, items.map(figure));
}

function brokenNow(view, answer) {
  const { findings, about } = answer;
  if (!about.seen && !about.total) return [caveats(about.notes), note(NOT_SEEN)];
  const { health, ended_at } = view.crawl;
  const warnings = Object.values(about.kinds).reduce((sum, count) => sum + count, 0) - about.total;
  return [
    figures(
      [
        [about.total, "broken", view.address("findings", { kind: "failing" }), "broken"],
        about.new !== null && [about.new, `new since run ${about.compared_with}`, view.address("findings", { kind: "new" }), "broken"],
        [warnings, warnings === 1 ? "warning" : "warnings", view.address("findings"), "caution"],
      ].filter(Boolean),
    ),
    caveats([
      ...(health && !ended_at
        ? [`This run is not over. When one last ended, it had ${counted(health.broken, "broken link")}.`]
        : []),
      ...about.notes,
    ]),
    about.left > 0 && note(h("a", { href: view.address("skipped") }, `${counted(about.left, "suspect URL")} left`)),
    about.total ? rows(findings, each => finding(view, each, { isBrief: true })) : note(nothingBroken(about.complete, answer)),
    about.total > SHOWN &&
      h("a", { href: view.address("findings") }, `All ${counted(about.total + warnings, "finding")}`),
  ];
}

function sinceLastRun(view, { changes, about }) {
  const { health, ended_at } = view.crawl;
  if (ended_at && health?.pages === 0) return note("This run got no page, so there is nothing to compare.");
  const startOf = id => moment(about.runs.find(each => each.run === id).started_at);
  return [
    note(`Run ${about.new}, compared with run ${about.old} of ${startOf(about.old)}.`),
    figures(
      CHANGES.filter(kind => about.kinds[kind] || kind === "changed").map(kind => [
        about.kinds[kind] ?? 0,
        kind,
        view.address("diff", { kind }),
        kind,
      ]),
    ),
    caveats(about.notes),
    about.total ? rows(changes, each => change(view, each, { isBrief: true })) : note(nothingChanged(about.complete)),
    about.total > SHOWN && h("a", { href: view.address("diff") }, `All ${counted(about.total, "change")}`),
  ];
}

// A run that did not see the site has found nothing broken, which is no good news.
const hasSeen = run => run.pages > 0 && !run.needs_sign_in;

function history(view, every) {
  const runs = every.map(run => (hasSeen(run) ? run : { ...run, broken: null, new: null, fixed: null }));
  const kept = runs.filter(run => run.kept);
  const cell = value => h("td", { class: "figure" }, value === null ? "–" : number(value));
  function row(run) {
    const ending = run.error
      ? "failed"
      : (ENDINGS[run.ending] ?? (run === runs.at(-1) && !view.crawl.ended_at ? view.crawl.state : "stopped"));
    const before = kept[kept.indexOf(run) - 1];
    const start = `${run.run}. ${moment(run.started_at)}`;
    return h(
      "tr",
      {},
      h(
        "th",
        { scope: "row" },
        before ? h("a", { href: view.address("diff", { old: before.run, new: run.run }) }, start) : start,
      ),
      h("td", {}, badge(run.needs_sign_in ? "needed a sign-in" : ending)),
      [run.pages, run.broken, run.new, run.fixed].map(cell),
      h("td", { class: "figure" }, run.new !== null && run.compared_with && `run ${run.compared_with}`),
    );
  }
  const heads = [
    ["Run", "Result"].map(name => h("th", {}, name)),
    ["Pages", "Broken", "New", "Fixed", "Since"].map(name => h("th", { class: "figure" }, name)),
  ];
  const table = h("table", {}, h("thead", {}, h("tr", {}, heads)), h("tbody", {}, runs.toReversed().map(row)));
  return h(
    "div",
    { class: "columns uneven" },
    h("div", {}, drawHistory(runs, "broken", "Broken links"), drawHistory(runs, "pages", "Pages")),
    h(
      "div",
      { class: "scroller runs", tabindex: 0, role: "group", "aria-label": "Each run", "data-key": "runs" },
      table,
    ),
  );
}
