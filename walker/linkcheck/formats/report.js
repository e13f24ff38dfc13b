const body = document.querySelector("tbody");
const rows = [...body.rows];
const texts = rows.map((row) => row.textContent.toLowerCase());
const filters = document.getElementById("filters");
const headings = [...document.querySelectorAll("th")];
const collator = new Intl.Collator("en", { numeric: true });

function filter() {
  const words = document.getElementById("words").value.toLowerCase().split(/\s+/);
  const verdicts = [...filters.querySelectorAll(":checked")].map((box) => box.value);
  rows.forEach((row, index) => {
    row.hidden = !verdicts.includes(row.dataset.verdict) || !words.every((word) => texts[index].includes(word));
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
