// What the crawl chose not to request, and the way to allow it.

import { badge, form, h, note, rows } from "./dom.js";
import { list } from "./list.js";
import { counted, readable } from "./words.js";

const REASONS = {
  loop: ["trap", "Endless URLs with nothing new, such as a calendar."],
  variant: ["variant", "Another view of content that the crawl has."],
  action: ["action", "A link that looks as if it changes something on the site."],
};

export function skipped(view) {
  const group = ({ reason, rule, count, allow }, { set }) =>
    h(
      "div",
      { class: "line" },
      h("div", {}, badge(REASONS[reason][0]), " ", h("code", {}, readable(rule)), note(REASONS[reason][1])),
      h(
        "div",
        { class: "controls" },
        h(
          "button",
          { class: "chip", "data-key": `${reason} ${rule}`, click: () => set({ kind: "", rule }) },
          counted(count, "URL"),
        ),
        allowing(view, allow, "Allow all"),
      ),
    );
  const skip = ({ url, parent, reason, rule, allow }) =>
    h(
      "div",
      { class: "line" },
      h(
        "div",
        {},
        view.link(url),
        note(`${REASONS[reason]?.[0] ?? reason}: `, readable(rule), parent && [" · linked from ", view.link(parent)]),
      ),
      allowing(view, allow, "Allow"),
    );
  return list(view, {
    path: "/skipped",
    filters: { q: "Filter", page: "Linked from page" },
    more: ["rule"],
    group: "rule",
    formats: ["csv", "json"],
    draw: ({ skipped, groups, about }, controls) => [
      groups.length > 0 && [h("h2", {}, "Traps, variants and actions"), rows(groups, each => group(each, controls))],
      !groups.length &&
        !["q", "page", "kind", "rule"].some(controls.valueOf) &&
        about.total > 0 &&
        note(`No trap, variant or action was found${about.complete ? "" : " in what has been crawled"}.`),
      skipped.length > 0 && [h("h2", {}, "Skipped URLs"), rows(skipped, skip)],
    ],
    empty: isComplete => (isComplete ? "No URL was skipped." : "No URL was skipped in what has been crawled."),
  });
}

// `allow` is the option and the pattern that would let it through.
function allowing(view, allow, label) {
  if (!allow || view.isReadOnly) return null;
  const { option, pattern, given } = allow;
  if (given) return h("span", { tabindex: -1, "data-key": pattern }, badge("allowed from the next run", "fixed"));
  return form({}, h("button", { class: "quiet small", "data-key": pattern }, label), async () => {
    const risk =
      option === "allow-action"
        ? "That may change something on the site."
        : "If they are endless, give the crawl a page limit.";
    if (!confirm(`The next run will request the URLs that match\n\n${pattern}\n\n${risk}`)) return;
    await view.send("PATCH", "", { options: { [option]: [...(view.crawl.options[option] ?? []), pattern] } });
  });
}
