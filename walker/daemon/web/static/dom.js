// Pages are built from elements and text nodes, never from markup, so what a crawled page says stays text.

const BATCH = 100;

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

export const number = value => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const moment = text => new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const note = text => h("p", { class: "note" }, text);
export const badge = word => h("span", { class: "badge", "data-kind": word }, word);

export function setBadge(element, word) {
  setText(element, word);
  element.dataset.kind = word;
}

export function outLink(url, text = url) {
  const isWeb = /^https?:\/\//.test(url);
  return h(isWeb ? "a" : "span", { class: "url", href: isWeb && url, rel: isWeb && "noreferrer" }, text);
}

// A list that draws its items a batch at a time.
export function longList(items, draw, className = "rows") {
  const list = h("ul", { class: className });
  const more = h("button", { class: "quiet", click: () => extend()?.focus() });
  function extend() {
    const shown = list.children.length;
    const added = items.slice(shown, shown + BATCH).map(item => h("li", { tabindex: -1 }, draw(item)));
    list.append(...added);
    more.hidden = list.children.length === items.length;
    more.textContent = `Show more (${number(items.length - list.children.length)} left)`;
    return added[0];
  }
  extend();
  return [list, more];
}

// A fold whose inside is drawn when it is first opened.
export function fold(summary, draw, isOpen = false) {
  const inside = h("div", { class: "inside" });
  const toggle = () => inside.hasChildNodes() || show(inside, draw());
  if (isOpen) toggle();
  return h("details", { open: isOpen, toggle }, h("summary", {}, summary), inside);
}

export const field = (label, control, hint) => h("label", {}, label, hint && h("small", {}, ` ${hint}`), control);

// A form that shows what `act` throws. It is not sent again while it is being sent.
export function form(attributes, controls, act) {
  const complaint = h("p", { class: "notice bad", role: "alert", hidden: true });
  let isBusy = false;
  async function submit(event) {
    event.preventDefault();
    if (isBusy) return;
    isBusy = complaint.hidden = true;
    try {
      await act(new FormData(event.target), event.submitter);
    } catch (error) {
      complaint.textContent = error.message;
      complaint.hidden = false;
    }
    isBusy = false;
  }
  return h("form", { ...attributes, submit }, controls, complaint);
}
