// A long list: its filters, what it could not see, its pages and its downloads. The server does the filtering.

import { addressOf } from "./api.js";
import { field, h, input, note, show } from "./dom.js";
import { number, readable } from "./words.js";

const TYPING = 200;

export const caveats = notes =>
  notes.length > 0 &&
  h(
    "div",
    { class: "notice caveats" },
    notes.map(each => h("p", {}, readable(each))),
  );

// `filters` has a label for each text parameter, and `more` names the other parameters that are kept in the address.
// One of those may be the `group`, which narrows the list as a filter does, and is shown as a chip.
// Each kind of item has a chip too, labelled from `names` or with the kind itself.
// A view with several lists gives each a `prefix`. `above` and `draw` get the answer and the list's controls,
// and `empty` whether the report saw everything. A list that `isSummary` shows no items, and so has no pager.
export function list(
  view,
  {
    path,
    fixed = {},
    filters = { q: "Filter" },
    more = [],
    group,
    names = {},
    prefix = "",
    size = 50,
    formats = [],
    above,
    draw,
    empty,
    isSummary,
  },
) {
  const valueOf = name => view.query.get(prefix + name) ?? "";
  const chosen = () => ({
    ...Object.fromEntries([...Object.keys(filters), "kind", ...more].map(name => [name, valueOf(name)])),
    ...fixed,
  });
  const isFiltered = () => [...Object.keys(filters), "kind", group].some(valueOf);
  const offset = () => Math.max(0, parseInt(valueOf("offset")) || 0);

  function set(changes, options) {
    const named = Object.entries({ offset: 0, ...changes }).map(([name, value]) => [prefix + name, value]);
    view.setQuery(Object.fromEntries(named), options);
    report.element.setAttribute("aria-busy", true);
    return report.reload();
  }

  function filter([name, label]) {
    let timer;
    function typed({ target }) {
      clearTimeout(timer);
      timer = setTimeout(() => view.signal.aborted || set({ [name]: target.value.trim() }, { isStep: false }), TYPING);
    }
    return field(label, input({ type: "search", value: valueOf(name), "data-key": prefix + name, input: typed }));
  }

  function kinds(counts) {
    const chip = (kind, label) =>
      h(
        "button",
        {
          class: "chip",
          "data-key": `${prefix}kind ${kind}`,
          "data-kind": kind,
          "aria-pressed": String(valueOf("kind") === kind && !valueOf(group)),
          click: () => set({ kind, ...(group && { [group]: "" }) }),
        },
        label,
      );
    const chips = Object.entries(counts).map(([kind, count]) => chip(kind, `${names[kind] ?? kind} ${number(count)}`));
    if (valueOf("kind") && !Object.hasOwn(counts, valueOf("kind"))) chips.push(chip(valueOf("kind"), valueOf("kind")));
    if (valueOf(group)) {
      const attributes = { class: "chip", "aria-pressed": "true", click: () => set({ [group]: "" }) };
      chips.push(h("button", attributes, `${readable(valueOf(group))} ×`));
    }
    return (
      (chips.length > 1 || valueOf("kind") || valueOf(group)) &&
      h("div", { class: "chips", role: "group", "aria-label": "Kinds" }, chip("", "All"), chips)
    );
  }

  function pager(total) {
    async function turn(to) {
      await set({ offset: to });
      if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
    }
    const step = (label, to, isThere) =>
      h(
        "button",
        {
          class: "quiet repeats",
          "data-key": prefix + label,
          "aria-disabled": String(!isThere),
          click: () => isThere && turn(to),
        },
        label,
      );
    const last = Math.min(total, offset() + size);
    return (
      (total > size || offset() > 0) &&
      h(
        "div",
        { class: "pager" },
        step("Previous", Math.max(0, Math.min(offset(), total) - size), offset() > 0),
        h("span", { class: "note" }, `${number(Math.min(offset() + 1, total))}–${number(last)} of ${number(total)}`),
        step("Next", last, last < total),
      )
    );
  }

  function frame(answer) {
    const { total, notes, kinds: counts = {}, complete } = answer.about;
    bar.hidden = !isFiltered() && total <= (prefix ? size : 0);
    return [
      above?.(answer, { valueOf, set }),
      !prefix && caveats(notes),
      kinds(counts),
      draw(answer, { valueOf, set }),
      !total && note(isFiltered() ? "Nothing matches the filter." : empty(complete, answer)),
      h(
        "div",
        { class: "line foot" },
        !isSummary?.({ valueOf }) && pager(total),
        total > (prefix ? size : 0) && downloads(view, path, chosen(), formats, isFiltered()),
      ),
    ];
  }

  const bar = h(
    "div",
    { class: "filters", role: "search", hidden: !Object.keys(filters).some(valueOf) },
    Object.entries(filters).map(filter),
  );
  const report = view.report(get => get(path, { ...chosen(), offset: offset(), limit: size, about: 1 }), frame);
  const element = show(h("div", {}), bar, report.element);
  return element;
}

export function downloads(view, path, query, formats, isFiltered) {
  const link = format =>
    h("a", { href: addressOf(`/crawls/${view.id}${path}`, { ...query, format }), download: true }, format);
  const label = isFiltered ? "Download what matches:" : "Download:";
  return formats.length > 0 && h("div", { class: "downloads note" }, label, formats.map(link));
}
