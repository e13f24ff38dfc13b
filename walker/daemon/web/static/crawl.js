// One crawl: its state and controls, above one of its tabs.

import { patiently, api, poll } from "./api.js";
import { changes } from "./changes.js";
import { badge, form, h, redraw, setText, show } from "./dom.js";
import { audit, findings } from "./findings.js";
import { overview } from "./overview.js";
import { page } from "./page.js";
import { pages, tree } from "./pages.js";
import { progress } from "./progress.js";
import { search } from "./search.js";
import { settings } from "./settings.js";
import { skipped } from "./skipped.js";
import { View } from "./view.js";
import { duration, moment, number, readable } from "./words.js";

const TABS = {
  "": ["Overview", overview],
  findings: ["Findings", findings],
  audit: ["Audit", audit],
  diff: ["Changes", changes],
  pages: ["Pages", pages],
  tree: ["Site tree", tree],
  skipped: ["Skipped", skipped],
  search: ["Search", search],
  page: ["Look up", page],
  progress: ["Progress", progress],
  settings: ["Settings", settings],
};
const COMMANDS = { pause: "Pause", resume: "Resume", stop: "Stop", refresh: "Crawl again" };

export async function showCrawl(main, route) {
  const { id, signal, isReadOnly } = route;
  const view = new View(route, await patiently(signal, () => api(`/crawls/${id}`, { signal })));
  const tabs = new Map(Object.entries(TABS).filter(([tab]) => !(isReadOnly && tab === "settings")));
  const [title, draw] = tabs.get(route.tab) ?? TABS[""];
  const links = [...tabs].map(([tab, [label]]) =>
    h("a", { href: view.address(tab), "aria-current": label === title && "page" }, label),
  );
  document.title = `${title} · ${id} · walker`;
  show(
    main,
    heading(view),
    h("nav", { class: "tabs", "aria-label": "Views" }, links),
    h("section", { "aria-label": title }, draw(view)),
  );
  (main.querySelector("[data-first]") ?? main.querySelector("[aria-current]")).focus({ preventScroll: true });
  view.whenDrawn().then(() => signal.aborted || route.restore());
  await poll(signal, async () => {
    const askedAt = performance.now();
    const crawl = await view.get("");
    if (!(view.changedAt > askedAt)) view.update(crawl);
  });
}

// Amber, and not green or blue, if there is more to say than the state.
export function stateOf({ state, condition }) {
  return condition
    ? badge(`${state}, ${condition.label}`, condition.label === "checking links" ? state : "caution")
    : badge(state);
}

// Each button keeps its place in every state, so that a second click cannot land on another.
function heading(view) {
  const state = h("span", { role: "status" });
  const [story, notices] = [h("span", { class: "note" }), h("div", {})];
  const buttons = Object.entries(view.isReadOnly ? {} : COMMANDS).map(([value, label]) =>
    h("button", { value, class: "quiet" }, label),
  );
  const controls = form({ class: "controls" }, buttons, async ({ value }) => {
    if (view.crawl.commands.includes(value)) await view.send("POST", `/${value}`);
  });

  view.onCrawl(crawl => {
    redraw(state, [crawl.state, crawl.condition?.label], () => stateOf(crawl));
    setText(story, storyOf(crawl));
    redraw(notices, [crawl.error, crawl.condition, crawl.webhook?.last?.error], ([error, condition, undelivered]) => [
      error && h("p", { class: "notice bad" }, readable(error)),
      condition &&
        h("p", { class: "notice caution" }, condition.text, " ", crawl.state !== "running" && settingsLink(view)),
      undelivered && h("p", { class: "notice bad" }, `The webhook is failing: ${undelivered}. `, settingsLink(view)),
    ]);
    for (const button of buttons) button.ariaDisabled = !crawl.commands.includes(button.value);
  });
  return [
    h("div", { class: "line heading" }, h("h1", { class: "url" }, readable(view.crawl.urls[0])), controls),
    h("p", { class: "story" }, state, " ", story),
    notices,
  ];
}

const settingsLink = view => !view.isReadOnly && h("a", { href: view.address("settings") }, "Open the settings");

function storyOf({ id, state, stats, options, started_at, ended_at, next_run_at }) {
  return [
    id,
    ended_at ? `ended ${moment(ended_at)}` : started_at && `started ${moment(started_at)}`,
    (state !== "finished" || stats.queued > 0) &&
      `${number(stats.downloaded + stats.failed)} done, ${number(stats.queued)} queued`,
    options.every && (state === "stopped" ? "its schedule is on hold" : `every ${duration(options.every)}`),
    next_run_at && `next run ${moment(next_run_at)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}
