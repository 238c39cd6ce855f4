"""Scripts that more than one file of tests runs in the page."""

EVERY_STOP = """slider => Array.from({length: Number(slider.max) + 1}, (_, at) => {
    slider.value = at;
    slider.dispatchEvent(new Event("input"));
    const figures = [...document.querySelectorAll("[data-figure]")];
    return Object.fromEntries(figures.map(figure => [figure.dataset.figure, figure.textContent]));
})"""
