// Draws the charts, and filters a table's rows. The filters live in the address.
const ink = "currentColor";
const rule = "rgba(128, 128, 128, 0.25)";
const config = {
  background: "transparent",
  font: "system-ui, sans-serif",
  view: { stroke: null },
  axis: {
    labelColor: ink, titleColor: ink, gridColor: rule, domainColor: rule, tickColor: rule,
    labelFontSize: 11, titleFontSize: 12, titleFontWeight: "normal",
  },
  legend: { labelColor: ink, titleColor: ink, labelFontSize: 12 },
};
const theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
for (const plot of document.querySelectorAll(".plot")) {
  const fitted = { width: "container", autosize: { type: "fit", contains: "padding" } };
  const options = { config, actions: false, renderer: "svg", ast: true, tooltip: { theme } };
  vegaEmbed(plot, { ...JSON.parse(plot.dataset.spec), ...fitted }, options);
}

const filters = [...document.querySelectorAll("[data-filter]")];
function filter() {
  const chosen = Object.fromEntries(filters.map((box) => [box.dataset.filter, box.value]));
  const words = chosen.search.toLowerCase().split(/\s+/);
  for (const row of document.querySelectorAll("tr[data-search]")) {
    const reads = !chosen.input || row.dataset.inputs.split(" ").includes(chosen.input);
    row.hidden = !(reads && words.every((word) => row.dataset.search.includes(word)));
  }
  const address = new URL(location);
  address.search = new URLSearchParams(Object.entries(chosen).filter(([, value]) => value));
  history.replaceState(null, "", address);
}
for (const box of filters) {
  box.value = new URLSearchParams(location.search).get(box.dataset.filter) ?? "";
  box.addEventListener("input", filter);
}
if (filters.length) filter();
