// Pages are built from elements and text nodes, never from markup, so what a crawled page says stays text.

import { openFolds } from "./place.js";
import { readable, sentence } from "./words.js";

export function h(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return show(element, children);
}

export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(child => child || child === 0));
  return element;
}

// Leaves an unchanged text alone, which keeps a selection and a screen reader's place.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// The same for whatever `draw` makes of `value`.
export function redraw(element, value, draw) {
  if (element.drawnFrom !== (element.drawnFrom = JSON.stringify(value))) show(element, draw(value));
}

export const note = (...text) => h("p", { class: "note" }, text);
export const badge = (word, kind = word) => h("span", { class: "badge", "data-kind": kind }, word);
export const rows = (items, draw, name = "rows") =>
  h(
    "ul",
    { class: name },
    items.map(each => h("li", {}, draw(each))),
  );
export const field = (label, control, hint) => h("label", {}, label, hint && h("small", {}, ` ${hint}`), control);
export const input = attributes => h("input", { autocapitalize: "off", spellcheck: "false", ...attributes });

export function select(attributes, labels, chosen) {
  const option = ([value, label]) => h("option", { value, selected: value === String(chosen ?? "") }, label);
  return h("select", attributes, (Array.isArray(labels) ? labels : Object.entries(labels)).map(option));
}

// A conflict is no fault: it says that there is nothing to show yet.
export function complaint({ message, status, isOutage }) {
  return status === 409
    ? note(readable(sentence(message)), ".")
    : h("p", { class: `notice bad${isOutage ? " outage" : ""}`, role: "alert" }, readable(message));
}

export function facts(pairs) {
  const given = pairs.filter(([, value]) => (Array.isArray(value) ? value.length : value || value === 0));
  return h(
    "dl",
    { class: "facts" },
    given.map(([name, value]) => [h("dt", {}, sentence(name)), h("dd", {}, value)]),
  );
}

// A fold whose inside is drawn when it is first opened. It stays open when its view is drawn again.
export function fold(key, summary, draw) {
  const inside = h("div", { class: "inside" }, openFolds.has(key) && draw());
  function toggle({ target }) {
    openFolds[target.open ? "add" : "delete"](key);
    if (!inside.hasChildNodes()) show(inside, draw());
  }
  return h("details", { open: openFolds.has(key), toggle }, h("summary", { "data-key": key }, summary), inside);
}

// A form that shows what `act` throws. It is not sent again while it is being sent.
export function form(attributes, controls, act) {
  const problem = h("div", { class: "problem" });
  let isBusy = false;
  async function submit(event) {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    show(problem);
    try {
      await act(event.submitter);
    } catch (error) {
      show(problem, complaint({ message: error.message, isOutage: error.isOutage }));
      problem.scrollIntoView({ block: "nearest" });
    }
    isBusy = false;
  }
  return h("form", { ...attributes, submit }, controls, problem);
}
