// A plot's spots are [x, y, text], placed in percent of its size. Those with one x make a column.
function connectSpots(svg) {
  const spots = JSON.parse(svg.dataset.spots).map(([x, y, text]) => ({ x, y, text }));
  const columns = [...new Set(spots.map((spot) => spot.x))].sort((a, b) => a - b);
  const columnAt = (x) => spots.filter((spot) => spot.x === x).sort((a, b) => a.y - b.y);
  const nearest = (items, distance) => items.reduce((best, item) => (distance(item) < distance(best) ? item : best));
  const within = (items, at) => items[Math.max(0, Math.min(at, items.length - 1))];

  const figure = svg.closest("figure");
  const mark = Object.assign(document.createElement("span"), { className: "spot", hidden: true });
  const values = Object.assign(document.createElement("output"), { className: "spot-values" });
  figure.append(mark, values);
  figure.classList.add("has-spots");
  figure.tabIndex = 0;
  figure.setAttribute("role", "group");
  figure.setAttribute("aria-description", "The arrow keys read out the values.");

  let current = spots[0];
  function show(spot) {
    current = spot;
    mark.hidden = false;
    values.textContent = spot.text;
    for (const { style } of [mark, values]) Object.assign(style, { left: `${spot.x}%`, top: `${spot.y}%` });
    // Moved back by as much of its own width as it is along the plot, it never crosses an edge.
    values.style.translate = `${-spot.x}% ${spot.y > 40 ? "calc(-100% - 14px)" : "14px"}`;
  }
  function hide() {
    mark.hidden = true;
    values.textContent = "";
  }
  const spotNear = (x, y) => nearest(columnAt(x), (spot) => Math.abs(spot.y - y));
  const across = (step) => spotNear(within(columns, columns.indexOf(current.x) + step), current.y);
  const down = (step) => within(columnAt(current.x), columnAt(current.x).indexOf(current) + step);
  const moves = {
    ArrowLeft: () => across(-1),
    ArrowRight: () => across(1),
    ArrowUp: () => down(-1),
    ArrowDown: () => down(1),
    Home: () => across(-Infinity),
    End: () => across(Infinity),
  };

  function point(event) {
    const box = svg.getBoundingClientRect();
    const x = (100 * (event.clientX - box.left)) / box.width;
    const y = (100 * (event.clientY - box.top)) / box.height;
    show(spotNear(nearest(columns, (column) => Math.abs(column - x)), y));
  }
  figure.addEventListener("pointermove", point);
  figure.addEventListener("pointerdown", point);
  figure.addEventListener("pointerleave", () => document.activeElement === figure || hide());
  figure.addEventListener("focus", () => show(current));
  figure.addEventListener("blur", hide);
  figure.addEventListener("keydown", (event) => {
    if (event.key === "Escape") hide();
    if (!Object.hasOwn(moves, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    show(moves[event.key]());
  });
}

document.querySelectorAll("svg[data-spots]").forEach(connectSpots);
