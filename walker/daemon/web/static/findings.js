// What is wrong: the link check's findings, and the audit's issues.

import { badge, fold, h, note, rows } from "./dom.js";
import { list } from "./list.js";
import { counted, moment, readable } from "./words.js";

const FORMATS = ["csv", "json", "html", "markdown", "text", "junit", "sarif"];
const LISTED_OPEN = 3;

export const NOT_SEEN = "This run has not seen the site, so the state of its links is not known.";

export const nothingBroken = (isComplete, { about }) =>
  isComplete
    ? "Nothing broken was found."
    : about.seen
      ? "Only part of the site has been checked. That part has no broken link."
      : NOT_SEEN;

export function findings(view, more) {
  return list(view, {
    path: "/findings",
    filters: { q: "Filter", page: "On page" },
    formats: FORMATS,
    draw: ({ findings }) => rows(findings, each => finding(view, each)),
    empty: nothingBroken,
    ...more,
  });
}

export function referrer(view, { page, line, raw, text }) {
  return [
    view.link(page),
    h(
      "span",
      { class: "note" },
      line && ` line ${line}`,
      ": ",
      text && [h("q", {}, text), " "],
      h("code", {}, readable(raw)),
    ),
  ];
}

export function finding(
  view,
  { verdict, url, fragment, status, detail, suggestion, since, referrers, links, pages, new: isNew },
  { isBrief } = {},
) {
  const target = fragment ? `${url}#${fragment}` : url;
  const reach = `${counted(links, "link")} on ${counted(pages, "page")}`;
  const listed = () => [
    rows(referrers, each => referrer(view, each), "plain"),
    links > referrers.length && h("a", { href: view.address("page", { url: target }) }, `All ${reach}`),
  ];
  return [
    badge(verdict),
    " ",
    isNew && [badge("new", "caution"), " "],
    view.link(target, target ? "" : "(empty)"),
    note(
      readable(detail || String(status)),
      suggestion && verdict !== "moved" && [" · perhaps ", h("code", {}, readable(suggestion))],
      isBrief
        ? links > 0 && [" · ", pages > 1 ? reach : ["on ", view.link(referrers[0].page)]]
        : since && ` · since ${moment(since)}`,
    ),
    !isBrief &&
      links > 0 &&
      (links <= LISTED_OPEN ? h("div", { class: "inside" }, listed()) : fold(target, reach, listed)),
  ];
}

// With no rule chosen and no filter, it shows the rules, each of which leads to its issues.
export function audit(view, more) {
  function draw({ issues, rules }, { valueOf }) {
    const chosen = valueOf("rule");
    const rule = ([name, { severity, why, remedy, issues: count, template }]) => [
      h(
        "div",
        { class: "line" },
        h(
          "div",
          {},
          badge(severity),
          " ",
          chosen
            ? h("strong", {}, name)
            : h("a", { href: view.address("audit", { ...Object.fromEntries(view.query), rule: name }) }, name),
        ),
        h("span", { class: "note" }, counted(count, "issue"), template && ", from one fault in a template"),
      ),
      note(why, " ", remedy),
    ];
    const issue = ({ rule, severity, url, detail, referrers }) => [
      !chosen && [badge(severity), " ", h("strong", {}, rule), " "],
      !more && view.link(url),
      h("div", { class: "note url" }, readable(detail), more && `. ${rules[rule].remedy}`),
      referrers &&
        h(
          "div",
          { class: "inside" },
          rows(referrers, each => referrer(view, each), "plain"),
          !more && h("a", { href: view.address("page", { url }) }, "All the pages that link to it"),
        ),
    ];
    if (isSummary({ valueOf })) return rows(Object.entries(rules), rule);
    return [
      Object.hasOwn(rules, chosen) && h("div", { class: "rule" }, rule([chosen, rules[chosen]])),
      rows(issues, issue),
    ];
  }
  const isSummary = ({ valueOf }) => !more && !["rule", "q", "page"].some(valueOf);
  const empty = isComplete =>
    isComplete ? "The audit found no issue." : "The audit found no issue in what it could see.";
  return list(view, {
    path: "/audit",
    filters: { q: "Filter", page: "On page" },
    more: ["rule"],
    group: "rule",
    formats: FORMATS,
    draw,
    empty,
    isSummary,
    ...more,
  });
}
