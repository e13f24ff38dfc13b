const body = document.querySelector("tbody");
const rows = [...body.rows];
const textOf = (element) => element.textContent.toLowerCase();
// A row with no entries of its own is its one entry.
const entries = rows.map((row) => {
  const own = [...row.querySelectorAll(".entry")];
  return (own.length ? own : [row]).map((element) => ({ element, text: `${textOf(row.cells[1])} ${textOf(element)}` }));
});
const filters = document.getElementById("filters");
const headings = [...document.querySelectorAll("th")];
const collator = new Intl.Collator("en", { numeric: true });

function filter() {
  const words = document.getElementById("words").value.toLowerCase().split(/\s+/);
  const kinds = [...filters.querySelectorAll(":checked")].map((box) => box.value);
  rows.forEach((row, index) => {
    const matches = entries[index].map(({ element, text }) => {
      element.hidden = !words.every((word) => text.includes(word));
      return !element.hidden;
    });
    row.hidden = !kinds.includes(row.dataset.kind) || !matches.includes(true);
    if (!row.hidden && matches.includes(false)) row.querySelector("details").open = true;
  });
  document.getElementById("shown").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const keyOf = (row) => row.cells[heading.cellIndex].dataset.key;
  headings.forEach((each) => each.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  [...rows].sort((a, b) => sign * collator.compare(keyOf(a), keyOf(b))).forEach((row) => body.append(row));
}

headings.forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
filters.addEventListener("input", filter);
filters.hidden = false;
filter();
