// A page's text, and each version that it has had.

import { edit } from "./changes.js";
import { fold, h, note, rows } from "./dom.js";
import { list } from "./list.js";
import { counted, moment, readable } from "./words.js";

const EDITS_SHOWN = 10;

// Without `run`, as it is now. What is outside the main content is faint.
export function text(view, url, run) {
  const line = ({ text, kind, main }) => h("p", { class: !main && "note", "data-kind": kind }, text);
  const label = run ? `The text in run ${run}` : "The page's text";
  const draw = ({ lines, reason }) =>
    lines.length
      ? h("div", { class: "wording", role: "region", "aria-label": label, tabindex: 0 }, lines.map(line))
      : note(reason ? readable(reason) : "It has no text.");
  return view.report(get => get("/text", { url, run }), draw).element;
}

export function history(view, more) {
  const { url } = more.fixed;
  function version({ run, time, status, outcome, title, added, removed, edits }) {
    const isWhole = !edits.some(each => each.what === "text");
    const draw = some => some.map(each => edit(each));
    const rest = edits.slice(EDITS_SHOWN);
    return [
      h("strong", {}, `Run ${run}`),
      h("span", { class: "note" }, ` · ${[moment(time), readable(outcome), title].filter(Boolean).join(" · ")}`),
      isWhole && added > 0 && note(`${counted(added, "line")} of text came.`),
      isWhole && removed > 0 && note(`${counted(removed, "line")} of text went.`),
      draw(edits.slice(0, EDITS_SHOWN)),
      rest.length > 0 && fold(`edits ${run} ${url}`, counted(rest.length, "more edit"), () => draw(rest)),
      status >= 200 && status < 300 && fold(`text ${run} ${url}`, `The text in run ${run}`, () => text(view, url, run)),
    ];
  }
  return list(view, { path: "/history", draw: ({ versions }) => rows(versions, version), ...more });
}
