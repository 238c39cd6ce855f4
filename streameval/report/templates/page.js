"use strict";

function connectSlider(slider) {
  const stops = JSON.parse(document.getElementById("stops").textContent);
  const figures = document.querySelectorAll("[data-figure]");
  const show = () => {
    const stop = stops[slider.valueAsNumber];
    for (const figure of figures) figure.textContent = stop[figure.dataset.figure];
    slider.setAttribute("aria-valuetext", stop.threshold);
  };
  slider.addEventListener("input", show);
  for (const button of document.querySelectorAll("[data-stop]")) {
    button.addEventListener("click", () => {
      slider.value = button.dataset.stop;
      show();
    });
  }
  show();
}

const collator = new Intl.Collator("en", { numeric: true });

// An interval sorts by its lower end, and an undefined value comes last in either direction.
function byNumber(first, second, sign) {
  const [a, b] = [first, second].map((text) => parseFloat(text.replaceAll(",", "")));
  return Number.isNaN(a) || Number.isNaN(b) ? Number.isNaN(a) - Number.isNaN(b) : sign * (a - b);
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const order = heading.classList.contains("words") ? (a, b) => sign * collator.compare(a, b) : byNumber;
  const text = (row) => row.cells[heading.cellIndex].textContent;
  body.append(...[...body.rows].sort((a, b) => order(text(a), text(b), sign)));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

document.querySelectorAll("#slider").forEach(connectSlider);
for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
