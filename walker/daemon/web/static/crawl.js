// One crawl: its state and controls, above one of its tabs.

import { api, poll } from "./api.js";
import { badge, form, h, moment, setBadge, setText, show } from "./dom.js";
import { progress } from "./progress.js";
import { changes, findings, search, traps, tree, why } from "./reports.js";

const TABS = {
  "": ["Progress", progress],
  findings: ["Findings", findings],
  diff: ["Changes", changes],
  tree: ["Site tree", tree],
  traps: ["Traps", traps],
  search: ["Search", search],
  why: ["Why", why],
};
const COMMANDS = {
  pause: ["Pause", crawl => crawl.state === "running"],
  resume: ["Resume", crawl => ["paused", "stopped"].includes(crawl.state)],
  refresh: ["Crawl again", crawl => ["finished", "failed"].includes(crawl.state)],
  stop: ["Stop", crawl => ["running", "paused"].includes(crawl.state) || crawl.next_run_at],
  delete: ["Delete", () => true],
};
const LIMITS = { "max-pages": "page limit", "max-time": "time limit", idle: "idle limit" };

export async function showCrawl(main, view) {
  const { id, signal } = view;
  view.ask = (path, query) => api(`/crawls/${id}${path}`, { query, signal });
  let crawl = await view.ask("");
  const [title, makeTab] = Object.hasOwn(TABS, view.tab) ? TABS[view.tab] : TABS[""];
  const head = heading(crawl, view);
  const panel = h("section", { "aria-label": title });
  const links = Object.entries(TABS).map(([tab, [label]]) =>
    h("a", { href: `#/${id}/${tab}`, "aria-current": label === title && "page" }, label),
  );
  document.title = `${title} · ${id} · walker`;
  show(main, head.element, h("nav", { class: "tabs", "aria-label": "Views" }, links), panel);
  main.querySelector("[aria-current]").focus();
  const update = makeTab(panel, view);
  await poll(signal, async () => {
    head.update(crawl = await view.ask(""));
    await update?.(crawl);
  });
}

function heading(first, { id, isReadOnly }) {
  const state = badge("");
  const story = h("p", { class: "note" });
  const failure = h("p", { class: "notice bad" });
  const buttons = Object.entries(isReadOnly ? {} : COMMANDS).map(([value, [label]]) =>
    h("button", { value, class: value === "delete" ? "quiet danger" : "quiet" }, label),
  );
  const controls = form({ class: "controls" }, buttons, async (_, button) => {
    if (button.value !== "delete") {
      update(await api(`/crawls/${id}/${button.value}`, { method: "POST" }));
    } else if (confirm(`Delete ${id} and all that it found?`)) {
      await api(`/crawls/${id}`, { method: "DELETE" });
      location.hash = "#/";
    }
  });

  function update(crawl) {
    const focused = buttons.find(button => button === document.activeElement);
    setBadge(state, crawl.state);
    setText(story, storyOf(crawl));
    setText(failure, crawl.error ?? "");
    failure.hidden = !crawl.error;
    for (const button of buttons) button.hidden = !COMMANDS[button.value][1](crawl);
    if (focused?.hidden) buttons.find(button => !button.hidden).focus();
  }

  update(first);
  state.role = "status";
  const name = h("div", {}, h("div", { class: "title" }, h("h1", { class: "url" }, first.urls[0]), state), story);
  return { element: [h("div", { class: "line heading" }, name, controls), failure], update };
}

function storyOf(crawl) {
  return [
    crawl.id,
    crawl.started_at && `started ${moment(crawl.started_at)}`,
    crawl.ended_at && `ended ${moment(crawl.ended_at)}${crawl.ending in LIMITS ? ` at its ${LIMITS[crawl.ending]}` : ""}`,
    crawl.next_run_at && `next run ${moment(crawl.next_run_at)}`,
  ].filter(Boolean).join(" · ");
}
