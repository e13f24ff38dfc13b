// The filter of a report, and the sorting of its table. An .entry is shown if it matches, or one inside it does.
const filters = document.getElementById("filters");
const fold = (text) => text.normalize("NFC").toLowerCase();

function ownText(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  const inner = [...node.childNodes].filter((child) => !child.classList?.contains("entry")).map(ownText);
  return inner.join(["A", "DEL", "INS", "DD"].includes(node.tagName) ? "" : " ");
}

// An entry is also found by the .label of each entry around it. Parents come before their children.
const entries = new Map();
for (const element of document.querySelectorAll(".entry")) {
  const parent = entries.get(element.parentElement.closest(".entry"));
  const label = `${parent?.label ?? ""} ${element.querySelector(":scope > .label")?.textContent ?? ""}`;
  const text = fold(`${label} ${element.dataset.words ?? ""} ${ownText(element)}`);
  entries.set(element, { element, parent, label, text, kind: element.dataset.kind ?? parent?.kind });
  // A group is not counted, unless it has a URL of its own, as a folder's page has.
  if (parent) parent.isGroup = !parent.element.dataset.words;
}

// The page shows a URL's letters, and a pasted URL has their escapes.
const withLetters = (word) =>
  word.replace(/(%[89a-f][\da-f])+/gi, (escapes) => {
    try {
      return decodeURIComponent(escapes);
    } catch {
      return escapes;
    }
  });

function filter() {
  const words = fold(withLetters(document.getElementById("words").value)).split(/\s+/).filter(Boolean);
  const off = [...filters.querySelectorAll("[type=checkbox]:not(:checked)")].map((box) => box.value);
  const matching = [...entries.values()].filter(
    ({ text, kind }) => !off.includes(kind) && words.every((word) => text.includes(word)),
  );
  const shown = new Set();
  for (let entry of matching) for (; entry && !shown.has(entry); entry = entry.parent) shown.add(entry);
  for (const entry of entries.values()) {
    entry.element.hidden = !shown.has(entry);
    if (words.length && shown.has(entry)) entry.element.parentElement.closest("details")?.setAttribute("open", "");
  }
  const count = (some) => some.filter(({ isGroup }) => !isGroup).length.toLocaleString("en");
  const unlisted = document.querySelector(".unlisted") ? " The filter cannot see what is not listed." : "";
  const isFiltered = words.length || off.length;
  const total = count([...entries.values()]);
  document.getElementById("shown").value = isFiltered ? `${count(matching)} of ${total}.${unlisted}` : "";
}

function sortBy(heading) {
  const body = document.querySelector("tbody");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const { compare } = new Intl.Collator("en", { numeric: true });
  const keyOf = (row) => row.cells[heading.cellIndex].dataset.key;
  document.querySelector("[aria-sort]").removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  [...body.rows].sort((a, b) => sign * compare(keyOf(a), keyOf(b))).forEach((row) => body.append(row));
}

document.querySelectorAll("th").forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
filters.addEventListener("input", filter);
filters.hidden = false;
filter();
