// What the crawl chose not to request, and the way to allow it.

import { badge, form, h, note, rows } from "./dom.js";
import { list } from "./list.js";
import { counted, readable } from "./words.js";

const REASONS = { loop: "suspect", variant: "for programs" };
const LEFT = "These had stopped giving anything new, as a calendar or a sorted list does, so the crawl left the rest.";

// The rule of a link for programs says so itself.
const whyOf = (reason, rule) => (reason === "variant" ? "" : `${REASONS[reason] ?? reason}: `) + readable(rule);

export function skipped(view) {
  const group = ({ group, count, example, allow }, { set }) =>
    h(
      "div",
      { class: "line" },
      h("div", {}, h("code", {}, readable(group)), note("such as ", view.link(example))),
      h(
        "div",
        { class: "controls" },
        h(
          "button",
          { class: "chip", "data-key": group, click: () => set({ kind: "", rule: group }) },
          counted(count, "URL"),
        ),
        allowing(view, allow, "Carry on", `the URLs in ${readable(group)}`),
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
        note(whyOf(reason, rule), parent && [" · linked from ", view.link(parent)]),
      ),
      allowing(view, allow, "Allow", readable(url)),
    );
  return list(view, {
    path: "/skipped",
    filters: { q: "Filter", page: "Linked from page" },
    more: ["rule"],
    group: "rule",
    names: REASONS,
    formats: ["csv", "json"],
    draw: ({ skipped, unvisited }, controls) => [
      unvisited.length > 0 && [
        h("h2", {}, "Suspect URLs that were left"),
        note(LEFT),
        rows(unvisited, each => group(each, controls)),
      ],
      skipped.length > 0 && [h("h2", {}, "Skipped URLs"), rows(skipped, skip)],
    ],
    empty: isComplete => (isComplete ? "No URL was skipped." : "No URL was skipped in what has been crawled."),
  });
}

// `allow` is the option and the pattern that would let `what` through.
function allowing(view, allow, label, what) {
  if (!allow || view.isReadOnly) return null;
  const { option, pattern, given } = allow;
  const [done, question] =
    option === "allow-action"
      ? ["allowed from the next run", `From its next run, the crawl will request ${what}\n\nThat may change the site.`]
      : ["allowed", `The crawl will go on with ${what}\n\nIf there is no end to them, give it a page limit.`];
  if (given) return h("span", { tabindex: -1, "data-key": pattern }, badge(done, "fixed"));
  return form({}, h("button", { class: "quiet small", "data-key": pattern }, label), async () => {
    if (!confirm(question)) return;
    await view.send("PATCH", "", { options: { [option]: [...(view.crawl.options[option] ?? []), pattern] } });
  });
}
