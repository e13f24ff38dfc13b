// One URL: its response, how it was reached, its text and history, its links, and what the reports say of it.

import { addressOf } from "./api.js";
import { badge, facts, field, form, h, input, note, rows } from "./dom.js";
import { audit, findings, referrer } from "./findings.js";
import { history, text } from "./history.js";
import { list } from "./list.js";
import { statusOf } from "./pages.js";
import { number, readable, size } from "./words.js";

const SIZE = 20;

export function page(view) {
  const asked = view.query.get("url");
  const box = input({ type: "search", value: asked && readable(asked), required: true, "data-first": !asked });
  const controls = h(
    "div",
    { class: "ask" },
    field("URL or path", box),
    h("button", { class: asked && "quiet" }, "Look up"),
  );
  const lookUp = form({ role: "search" }, controls, async () => {
    // The server's spelling goes into the address, and so no password does.
    const { url } = await view.get("/why", { url: box.value.trim() });
    location.hash = view.address("page", { url });
  });
  if (!asked) return [lookUp, note("See what a URL answered and what links to it, or why it was not crawled.")];

  const url = asked.split("#")[0];
  const part = (title, element) => h("div", { role: "group", "aria-label": title }, h("h2", {}, title), element);
  const within = (prefix, fixed, empty) => ({
    prefix,
    fixed,
    size: SIZE,
    filters: { q: "Filter" },
    empty: isComplete => empty + (isComplete ? "." : ", in what could be seen."),
  });
  const ofAPage = [
    part("Findings on this page", findings(view, within("on.", { page: url }, "No link on it is broken"))),
    part("Audit", audit(view, within("audit.", { page: url }, "It has no issue"))),
    part("Outlinks", outlinks(view, within("out.", { url }, "It has no link"))),
  ];
  const [past, wording] = [part("History"), part("Text")];
  function head(answer) {
    // Only a URL that has been requested has these.
    if (answer.has_history && past.childElementCount < 2) {
      past.append(history(view, within("history.", { url: answer.url }, "It has no version")));
      wording.append(text(view, answer.url));
    }
    past.hidden = !answer.has_history;
    wording.hidden = !answer.response?.content_type || !!answer.response.error || answer.response.status >= 400;
    wording.hidden ||= answer.redirects.length > 0;
    for (const each of ofAPage) each.hidden = !answer.response?.content_type;
    return summary(view, answer, asked.slice(url.length));
  }
  return [
    lookUp,
    view.report(get => get("/page", { url }), head).element,
    part("Findings about this URL", findings(view, within("to.", { url }, "No link to it has a fault"))),
    ofAPage.slice(0, 2),
    past,
    wording,
    part("Inlinks", inlinks(view, within("in.", { url: asked }, "No page links to it"))),
    ofAPage[2],
  ];
}

function summary(view, { url, state, path, response, redirects, meta, has_screenshot }, fragment) {
  const step = ({ url, outcome, kind, line, text }, index) =>
    h(
      "li",
      {},
      view.link(url),
      note(
        readable(outcome),
        index > 0 && kind && [` · ${kind}`, line && ` on line ${line}`, text && [", ", h("q", {}, text)]],
      ),
    );
  const pairs = (values, draw = value => value) =>
    Object.entries(values ?? {}).map(([name, value]) => h("div", {}, `${name}: `, draw(value)));
  const isWeb = /^https?:\/\//.test(url);
  return [
    h(
      "div",
      { class: "line" },
      h("h2", { class: "subject url" }, readable(url), " ", badge(state)),
      isWeb &&
        h("a", { href: url + fragment, rel: "noreferrer" }, `Open the page itself${fragment && ` at ${readable(fragment)}`}`),
    ),
    h(
      "div",
      { class: "columns" },
      facts([
        ["status", response ? statusOf(response.status, response.error) : readable(path.at(-1).outcome)],
        [
          "redirects to",
          redirects.map(each =>
            h("div", {}, view.link(each.url), " ", each.status ? statusOf(each.status) : "not requested"),
          ),
        ],
        ["title", response?.title],
        ["description", meta?.description],
        ["h1", meta?.h1.join(" · ")],
        ["canonical", meta?.canonical && view.link(meta.canonical)],
        ["robots", meta?.robots.join(", ")],
        ["language", meta?.lang],
        ["translations", pairs(meta?.hreflang, each => view.link(each))],
        ["Open Graph", pairs(meta?.open_graph, readable)],
        ["structured data", meta?.json_ld.map(each => each?.["@type"] ?? "untyped").join(", ")],
        ["type", response?.content_type],
        ["size", response?.size > 0 && size(response.size)],
        ["time", response && `${number(Math.round(response.elapsed * 1000))} ms`],
      ]),
      path.length > 1 && h("div", {}, h("h3", {}, "How it was reached"), h("ol", { class: "path" }, path.map(step))),
    ),
    has_screenshot &&
      h(
        "div",
        { class: "screenshot", tabindex: 0 },
        h("img", { src: addressOf(`/crawls/${view.id}/screenshot`, { url }), alt: "Screenshot of the page" }),
      ),
  ];
}

function inlinks(view, more) {
  return list(view, {
    path: "/inlinks",
    formats: ["csv", "json"],
    draw: ({ links, about }) => [
      about.anchor && note("Only the links to ", h("code", {}, readable(`#${about.anchor}`)), ":"),
      rows(links, each => referrer(view, each), "plain"),
    ],
    ...more,
  });
}

function outlinks(view, more) {
  const link = ({ url, kind, text, line, status }) => [
    view.link(url),
    " ",
    status >= 300 && statusOf(status),
    h("span", { class: "note" }, ` ${kind}`, line && ` on line ${line}`, text && [": ", h("q", {}, text)]),
  ];
  return list(view, {
    path: "/outlinks",
    formats: ["csv", "json"],
    draw: ({ links }) => rows(links, link, "plain"),
    ...more,
  });
}
