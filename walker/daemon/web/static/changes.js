// What changed between two runs, with the words before and after.

import { badge, field, h, note, rows, select } from "./dom.js";
import { list } from "./list.js";
import { counted, moment, readable } from "./words.js";

const BRIEF_EDITS = 1;

export const nothingChanged = isComplete =>
  isComplete ? "Nothing has changed." : "No change was found in what could be compared.";

export function changes(view, more) {
  function runs({ runs, old, new: latest }, set) {
    const labels = runs.map(({ run, started_at }) => [String(run), `Run ${run}, ${moment(started_at)}`]);
    const menu = (name, chosen, some) =>
      select({ "data-key": name, change: ({ target }) => choose(name, Number(target.value)) }, some, chosen);
    // The other end moves if it must, to stay on its side.
    function choose(name, run) {
      const ids = runs.map(each => each.run);
      set(
        name === "old"
          ? { old: run, new: Math.max(latest, ids[ids.indexOf(run) + 1]) }
          : { new: run, old: Math.min(old, ids[ids.indexOf(run) - 1]) },
      );
    }
    return h(
      "div",
      { class: "filters" },
      field("From", menu("old", old, labels.slice(0, -1))),
      field("To", menu("new", latest, labels.slice(1))),
    );
  }
  return list(view, {
    path: "/diff",
    filters: { q: "Filter by address or words", page: "On page" },
    more: ["old", "new"],
    formats: ["html", "markdown", "text", "json"],
    above: ({ about }, { set }) => !more && runs(about, set),
    draw: ({ changes, about }) => [
      rows(changes, each => change(view, each)),
      !more &&
        about.noise > 0 &&
        note(`Left out as noise: ${counted(about.noise, "place")} where pages differ with no edit, or give the time.`),
    ],
    empty: nothingChanged,
    ...more,
  });
}

export function edit({ what, lead, trail, old, new: now }, isBroken) {
  const side = (tag, label, words) =>
    (words || lead || trail) &&
    h("div", { class: "url" }, h("span", { class: "side" }, label), lead, words && h(tag, {}, readable(words)), trail);
  const isWhole = !(lead || trail || (old && now));
  const [before, after] = !isWhole ? ["Before ", "After "] : what === "status" ? ["Was ", "Now "] : ["Gone ", "New "];
  const sides = [side(isBroken ? "span" : "del", before, old), side(isBroken ? "strong" : "ins", after, now)];
  return h("div", { class: "edit" }, h("span", { class: "note" }, what), h("div", {}, sides));
}

export function change(view, { kind, url, pages, unindexed, reason, edits, more }, { isBrief } = {}) {
  const shown = isBrief ? edits.slice(0, BRIEF_EDITS) : edits;
  const everyEdit = { ...Object.fromEntries([...view.query].filter(([name]) => /^(old|new)$/.test(name))), page: url };
  return [
    badge(kind),
    " ",
    unindexed && [badge("no longer indexable", "broken"), " "],
    pages > 1 && `On ${counted(pages, "page")}, such as `,
    view.link(url),
    reason && note(readable(reason)),
    shown.map(each => edit(each, kind === "broken")),
    (more > 0 || shown.length < edits.length) &&
      note(h("a", { href: view.address("diff", everyEdit) }, `All ${counted(edits.length + more, "edit")}`)),
  ];
}
