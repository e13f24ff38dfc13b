// The tabs that put one question to the crawl file.

import { badge, counted, field, fold, form, h, longList, note, number, outLink, show } from "./dom.js";

const PARTIAL = "The crawl is not finished, so this is partial.";
const CHANGES = { broken: "Newly broken", fixed: "Fixed", changed: "Changed", added: "Added", removed: "Removed" };
const MATCHES = 20;

function load(place, asking, draw) {
  show(place, note("Working…"));
  asking.then(draw).then(
    drawn => show(place, drawn),
    error => show(place, h("p", { class: error.status === 409 ? "notice" : "notice bad", role: "alert" }, error.message)),
  );
}

function whyLink({ id }, url) {
  return h("a", { class: "aside", href: `#/${id}/why?${new URLSearchParams({ url })}`, "aria-label": `Why ${url}` }, "why");
}

const urlRow = view => url => [outLink(url), " ", whyLink(view, url)];

export function findings(panel, view) {
  load(panel, view.ask("/findings"), ({ complete, findings, unchecked }) => {
    const left = Object.entries(unchecked).map(([reason, count]) => `${reason} (${number(count)})`);
    const verdicts = [...new Set(findings.map(each => each.verdict))];
    return [
      !complete && note(left.length ? `Not checked: ${left.join(", ")}.` : PARTIAL),
      !findings.length && note("Nothing broken was found."),
      verdicts.map(verdict => {
        const some = findings.filter(each => each.verdict === verdict);
        return [h("h2", {}, badge(verdict), ` ${number(some.length)}`), longList(some, each => finding(each, view))];
      }),
    ];
  });
}

function finding({ url, fragment, status, detail, suggestion, referrers }, view) {
  const referrer = ({ page, line, raw, text }) => [
    outLink(page),
    h("div", { class: "note" }, line && `line ${line}: `, text && [h("q", {}, text), " "], h("code", {}, raw)),
  ];
  const summary = `${counted(referrers.length, "link")} on ${counted(new Set(referrers.map(each => each.page)).size, "page")}`;
  return [
    outLink(fragment ? `${url}#${fragment}` : url), " ", whyLink(view, url),
    h("div", { class: "note" }, detail || status, suggestion && [". Perhaps ", h("code", {}, suggestion)]),
    referrers.length > 0 && fold(summary, () => longList(referrers, referrer, "plain"), referrers.length <= 3),
  ];
}

export function changes(panel, view) {
  load(panel, view.ask("/diff"), diff => {
    const names = Object.keys(CHANGES).filter(name => diff[name].length);
    if (!names.length) return note("Nothing has changed since the run before.");
    return names.map(name => [
      h("h2", {}, `${CHANGES[name]} (${number(diff[name].length)})`),
      longList(diff[name], urlRow(view), "plain"),
    ]);
  });
}

export function tree(panel, view) {
  function branch({ name, url, title, count, children }, isOpen = false) {
    const label = [url && !children.length ? outLink(url, name) : name, title && h("span", { class: "note" }, " ", title)];
    if (!children.length) return label;
    const inside = () => [url && outLink(url), longList(children, child => branch(child), "plain")];
    return fold([label, h("span", { class: "count" }, counted(count, "page"))], inside, isOpen);
  }
  load(panel, view.ask("/tree"), ({ complete, tree, orphans }) => [
    !complete && note(PARTIAL),
    longList(tree, root => branch(root, tree.length === 1), "plain"),
    orphans.length > 0 && [h("h2", {}, "Linked from no page"), longList(orphans, urlRow(view), "plain")],
  ]);
}

export function traps(panel, view) {
  const trap = ({ pattern, count, examples }) => [
    h("code", {}, pattern),
    h("div", { class: "note" }, `${counted(count, "URL")} refused, such as:`),
    longList(examples, urlRow(view), "plain"),
  ];
  load(panel, view.ask("/traps"), ({ traps }) =>
    traps.length
      ? [note("If a trap is real pages, name them with the allow-loop option."), longList(traps, trap)]
      : note("No trap was found."),
  );
}

// The question is kept in the address, so that an answer can be linked to and gone back to.
function question(panel, view, name, label, action, answer) {
  const input = h("input", { type: "search", name, value: view.query.get(name), required: true, autocapitalize: "off" });
  const place = h("div", { "aria-live": "polite" });
  const controls = h("div", { class: "ask" }, field(label, input), h("button", {}, action));
  const asked = form({ role: "search" }, controls, data => {
    history.pushState(null, "", `#/${view.id}/${view.tab}?${new URLSearchParams(data)}`);
    answer(place, input.value);
  });
  show(panel, asked, place);
  input.focus();
  if (input.value) answer(place, input.value);
}

export function search(panel, view) {
  const match = ({ url, title, pieces }) => [
    h("strong", {}, outLink(url, title || url)),
    h("div", { class: "note url" }, url),
    h("div", { class: "url" }, pieces.map(([text, isFound]) => (isFound ? h("mark", {}, text) : text))),
  ];
  function answer(place, q, offset = 0) {
    load(place, view.ask("/search", { q, offset, limit: MATCHES, highlight: 1 }), ({ results }) => {
      const rest = h("div", {}, h("button", { class: "quiet", click: () => answer(rest, q, offset + MATCHES) }, "Show more"));
      if (!results.length) return note(offset ? "That is all." : "No page says that.");
      return [longList(results, match), results.length === MATCHES && rest];
    });
  }
  question(panel, view, "q", "Words to find", "Search", answer);
}

export function why(panel, view) {
  const step = ({ url, outcome, kind, line, text }, index) =>
    h(
      "li",
      {},
      index > 0 && h("div", { class: "note" }, kind, line && ` on line ${line}`, text && [", ", h("q", {}, text)]),
      outLink(url),
      h("div", { class: "url" }, outcome),
    );
  question(panel, view, "url", "Why was this URL crawled, or not?", "Explain", (place, url) =>
    load(place, view.ask("/why", { url: url.trim() }), ({ state, path }) => [
      h("h2", {}, badge(state)),
      h("ol", { class: "path" }, path.map(step)),
    ]),
  );
}
