// A click on a heading sorts by its column. Cells without a number go after those with one.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const table = heading.closest("table");
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of table.querySelectorAll("th")) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const order = (rowA, rowB) => {
      const [a, b] = [rowA, rowB].map((row) => row.cells[heading.cellIndex]);
      const [numericA, numericB] = [a, b].map((cell) => "value" in cell.dataset);
      if (numericA !== numericB) return numericB - numericA;
      if (numericA) return sign * (a.dataset.value - b.dataset.value);
      return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    };
    const body = table.tBodies[0];
    body.append(...[...body.rows].sort(order));
  });
}
