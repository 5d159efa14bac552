// One model's daily prices, a line for each cloud and market, over a table that is its legend.

const DAY = 86400;
const allLines = Object.entries(data.history.series).map(([key, prices]) => {
  const [cloud, market, ...model] = key.split("|");
  return { cloud: clouds.get(cloud), market, model: model.join("|"), prices };
});
const charted = new Set(allLines.map((line) => line.model));
const firstCharted = models.find((model) => charted.has(model.name))?.name ?? [...charted][0] ?? "";
const dayName = (seconds) => new Date(seconds * 1000).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
let plot = null;

function openChart(model, cloud = "", market = "") {
  set({ chart: model, "chart-cloud": cloud, "chart-market": market });
  visit("#history");
}

function showChart() {
  const model = get("chart") || firstCharted;
  choose($("#chart-model"), model);
  for (const name of ["chart-cloud", "chart-market"]) choose($(`#${name}`), get(name));
  const wanted = (name, value) => !get(name) || get(name) === value;
  const found = allLines.filter((line) =>
    line.model === model && wanted("chart-cloud", line.cloud.name) && wanted("chart-market", line.market));

  plot?.destroy();
  plot = null;
  $("#chart").hidden = $("#legend").hidden = !found.length;
  if (!found.length) {
    $("#chart-note").textContent = "No prices match: the chart has only whole cards that were not sold out.";
    return;
  }
  const first = Math.min(...found.map((line) => line.prices.findIndex(Boolean)));
  const lines = found.map((line) => ({ ...line, prices: line.prices.slice(first) }));
  lines.sort((a, b) => (b.prices.findLast(Boolean) - a.prices.findLast(Boolean)));
  const end = Date.parse(data.history.end) / 1000;
  const days = lines[0].prices.map((_, index, all) => end - (all.length - 1 - index) * DAY);

  $("#chart-note").textContent =
    `Lowest price per GPU-hour at the end of each UTC day, over ${counted(days.length, "day")}. Dashed is spot.`;
  showLegend(lines, days, days.length - 1);
  plot = new uPlot(chartOptions(lines, days), [days, ...lines.map((line) => line.prices)], $("#chart"));
}

const chartSize = () => ({ width: $("#chart").clientWidth, height: $("#chart").clientWidth < 500 ? 220 : 270 });

function chartOptions(lines, days) {
  const axis = { stroke: themed("--muted"), font: "12px system-ui, sans-serif", ticks: { show: false } };
  const series = ({ cloud, market, prices }) => ({
    stroke: colour(cloud),
    width: 2,
    dash: market === "spot" ? [5, 3].map((length) => length * devicePixelRatio) : [],
    // A day between two gaps has no line to show it.
    points: {
      show: false, size: 6, fill: colour(cloud),
      filter: () => [...prices.keys()].filter((day) => prices[day] && !prices[day - 1] && !prices[day + 1]),
    },
  });
  return {
    ...chartSize(),
    padding: [10, 20, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { size: 7 } },
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    scales: {
      x: { range: () => (days.length > 1 ? [days[0], days.at(-1)] : [days[0] - DAY, days[0] + DAY]) },
      y: { range: (_, low, high) => [0, high * 1.08] },
    },
    axes: [
      { ...axis, size: 34, gap: 12, space: 70, grid: { show: false }, incrs: [1, 2, 7, 14, 28].map((n) => n * DAY), values: (_, ticks) => ticks.map(dayName) },
      { ...axis, size: 54, grid: { stroke: themed("--line"), width: 1 }, values: (_, ticks) => ticks.map((tick) => `$${tick.toFixed(ticks[1] < 0.01 ? 3 : 2)}`) },
    ],
    series: [{}, ...lines.map(series)],
    hooks: { setCursor: [({ cursor }) => showLegend(lines, days, cursor.idx ?? days.length - 1)] },
  };
}

function showLegend(lines, days, day) {
  $("#legend-day").textContent = dayName(days[day]);
  $("#legend tbody").replaceChildren(...lines.map(({ cloud, market, prices }) => {
    const known = prices.filter(Boolean);
    const percent = Math.round((prices[day] / known[0] - 1) * 100);
    const change = !prices[day] ? "–" : `${percent > 0 ? "+" : percent < 0 ? "−" : ""}${Math.abs(percent)}%`;
    const cells = [money(prices[day]), money(Math.min(...known)), money(Math.max(...known)), change];
    const title = el("th", { scope: "row" }, swatch(cloud, market), `${cloud.title} `, el("small", {}, market));
    return el("tr", {}, title, ...cells.map((text) => el("td", { class: "number" }, text)));
  }));
}

fillSelect($("#chart-model"), [...charted].sort(collator.compare).map((model) => [model, model]));
fillSelect($("#chart-cloud"), [["", "All clouds"], ...data.clouds.map((cloud) => [cloud.name, cloud.title])]);
for (const [id, name] of [["chart-model", "chart"], ["chart-cloud", "chart-cloud"], ["chart-market", "chart-market"]]) {
  $(`#${id}`).addEventListener("change", (event) => set({ [name]: event.target.value }));
}

$("#chart").addEventListener("keydown", (event) => {
  const days = plot.data[0];
  const now = plot.cursor.idx ?? days.length - 1;
  const day = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: days.length - 1 }[event.key];
  if (day === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  if (day in days) plot.setCursor({ left: Math.max(0.5, plot.valToPos(days[day], "x")), top: 1 });
});

addEventListener("resize", () => plot?.setSize(chartSize()));
