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

// A key is a number if that is all it holds. A band, such as (-5, 0], counts as its lower end.
const NUMERIC_KEY = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?%?$|^[([][^,]+,[^,]+[)\]]$/i;

// Bounds sort by their lower end.
function numberIn(text, isKey) {
  if (isKey && !NUMERIC_KEY.test(text)) return NaN;
  const digits = isKey ? text.replace(/^[([]/, "") : text.replace("<", "").replaceAll(",", "");
  return parseFloat(digits.replace(/∞|inf/, "Infinity"));
}

// Numbers come first in either direction, and then words and undefined values.
function compare(a, b, sign) {
  const [aIsWord, bIsWord] = [a, b].map((cell) => Number.isNaN(cell.number));
  if (aIsWord !== bIsWord) return aIsWord - bIsWord;
  return sign * (aIsWord ? collator.compare(a.text, b.text) : (a.number > b.number) - (a.number < b.number));
}

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const direction = sign > 0 ? "ascending" : "descending";
  const cells = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[heading.cellIndex].firstChild?.textContent ?? "";
    return { row, text, number: numberIn(text, heading.classList.contains("words")) };
  });
  table.tBodies[0].append(...cells.sort((a, b) => compare(a, b, sign)).map((cell) => cell.row));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction);
  table.querySelector(".order").textContent = `, sorted by ${heading.querySelector("button").textContent}, ${direction}`;
}

// A long table opens with its first rows and those that are flagged. The style sheet hides the rest.
function fold(listing) {
  if (listing.querySelector("tbody").rows.length <= 30) return;
  const size = listing.querySelector("caption small").textContent.slice(1, -1);
  const button = Object.assign(document.createElement("button"), { className: "unfold", type: "button" });
  const toggle = () => (button.textContent = listing.classList.toggle("folded") ? `Show all ${size}` : "Show fewer");
  button.addEventListener("click", toggle);
  listing.querySelector(".scroll").after(button);
  toggle();
}

// Many systems hide a scroll bar until it is used.
function announceHiddenColumns(box) {
  const hint = Object.assign(document.createElement("p"), { className: "remark sideways", hidden: true });
  hint.textContent = "This table has more columns: scroll it sideways →";
  box.before(hint);
  new ResizeObserver(() => (hint.hidden = box.scrollWidth <= box.clientWidth + 1)).observe(box);
}

document.querySelectorAll("#slider").forEach(connectSlider);
document.querySelectorAll(".listing").forEach(fold);
document.querySelectorAll(".scroll").forEach(announceHiddenColumns);
for (const heading of document.querySelectorAll(".sortable th:has(button)")) {
  heading.addEventListener("click", () => sortBy(heading));
}
