// One model's daily prices, a line for each cloud and market, over a table that is its legend.

const chart = new Plot($("#chart"));
const lastDay = Date.parse(data.history.end) / 1000;
const allLines = Object.entries(data.history.series).map(([key, closes]) => {
  const [cloud, market, ...model] = key.split("|");
  return { cloud: clouds.get(cloud), market, model: model.join("|"), closes, trail: data.history.trails[key] };
});
const charted = unique([...data.models, ...allLines.map((line) => line.model)]).filter((model) => allLines.some((line) => line.model === model));

const openChart = (model) => go({ chart: model, "chart-cloud": "", "chart-market": "", at: "history" });

/** When a line's price was last read, which in a failing region is long before its cloud was, and its lowest current price. */
function lastReading({ cloud, market, model }) {
  const isOnLine = (offer) => offer.model === model && offer.market === market && offer.count >= 1 && !offer.soldOut;
  const some = sortedBy(cloud.regions_read_at.length ? cloud.offers.filter(isOnLine) : [], (offer) => [offer.unit, offer.stale]);
  return { readAt: some[0]?.readAt ?? Date.parse(cloud.read_at), current: some.find((offer) => !offer.stale)?.unit };
}

/** The line with a price for each of the days, and with every change in the range. Both have a gap where it was not read. */
function drawable(line, days) {
  const { readAt, current } = lastReading(line);
  const until = knownUntil(line.cloud, readAt);
  const dayOf = (at) => lastDay - (line.closes.length - 1 - at) * DAY;
  const changes = pointsOf(line.trail);
  const earlier = line.closes.map((price, at) => [dayOf(at) + DAY - 1, price]).filter(([time]) => time < (changes[0]?.[0] ?? until));
  const isCut = until < PAGE_TIME / 1000;
  const points = [...earlier, ...changes].filter(([time]) => !isCut || time <= until).concat(isCut ? [[until, null]] : []);
  const prices = line.closes.slice(-days.length).map((price, at) => (days[at] > until ? null : price));
  if (isCut && current) {
    points.push([PAGE_TIME / 1000, current]);
    prices[prices.length - 1] = current;
  }
  return { ...line, points: inRange(points), prices, unreadSince: isCut && !current && until };
}

function showChart() {
  const model = get("chart") || (charted[0] ?? "");
  choose($("#chart-model"), model);
  for (const name of ["chart-cloud", "chart-market"]) choose($(`#${name}`), get(name));
  choose($("#history .days"), String(rangeDays()));
  const wanted = (name, value) => !get(name) || get(name) === value;
  const found = allLines.filter((line) => line.model === model && wanted("chart-cloud", line.cloud.name) && wanted("chart-market", line.market));
  const known = Math.max(0, ...found.map(({ closes }) => closes.length - closes.findIndex(Boolean)));
  const days = Array.from({ length: Math.min(known, rangeDays() + 1) }, (_, ago) => lastDay - ago * DAY).reverse();
  const lines = found.map((line) => drawable(line, days)).filter((line) => line.prices.some(Boolean) && line.points.length);
  lines.sort((a, b) => !a.points.at(-1)[1] - !b.points.at(-1)[1] || a.prices.findLast(Boolean) - b.prices.findLast(Boolean));

  $("#legend").hidden = $("#chart-standing").hidden = !lines.length;
  if (!lines.length) {
    chart.clear();
    const unread = get("chart-cloud") ? unreadClouds({ provider: [get("chart-cloud")] }) : [];
    fill("#chart-note", ["No prices in these days: the chart has only whole cards that were not sold out.", ...unread].join(" "));
    return;
  }
  fill("#chart-note", `Lowest price per GPU-hour at the end of each UTC day, since ${dayName(days[0])}. Dashed or hollow is spot.`);
  const best = standing(lowestOf(lines.map((line) => line.points)), PAGE_TIME / 1000);
  fill("#chart-standing", best.now && el("strong", {}, `The cheapest now is ${money(best.now)}, ${lines[0].cloud.title} ${lines[0].market}. `), best.now && standingWords(best));
  for (const line of lines) line.standing = standing(line.points, PAGE_TIME / 1000);
  chart.draw(days, lines, (day) => showLegend(lines, days, day));
}

function showLegend(lines, days, day) {
  function changeCell({ points: [[since, base]], prices }) {
    return prices[day] ? [change(base, prices[day]), el("small", {}, ` from ${money(base)} on ${dayName(since)}`)] : ["–"];
  }
  const unread = ({ unreadSince }) => unreadSince && el("small", {}, ` not read since ${dayName(unreadSince)}`);
  const columns = [
    { name: "day", title: dayName(days[day]), cell: (line) => [money(line.prices[day]), (!line.prices[day] || day === days.length - 1) && unread(line)] },
    { name: "low", title: "Low", cell: (line) => [money(line.standing.low)] },
    { name: "high", title: "High", cell: (line) => [money(line.standing.high)] },
    { name: "change", title: "Change", cell: changeCell },
    { name: "lower", title: "Time below now", cell: ({ standing: { cheaperShare } }) => [cheaperShare === null ? "–" : percent(cheaperShare)] },
  ].map((column) => ({ ...column, number: true }));
  fill("#legend thead", headRow([{ name: "cloud", title: "Cloud" }, ...columns]));
  fill("#legend tbody", ...lines.map((line) => {
    const row = bodyRow(columns, line);
    row.prepend(el("th", { scope: "row" }, swatch(line.cloud, line.market), ...withNote(line.cloud.title, line.market)));
    return row;
  }));
}

fillSelect($("#chart-model"), charted.map((model) => [model, model]));
fillSelect($("#chart-cloud"), [["", "All clouds"], ...data.clouds.map((cloud) => [cloud.name, cloud.title])]);
for (const [id, name] of [["chart-model", "chart"], ["chart-cloud", "chart-cloud"], ["chart-market", "chart-market"]]) {
  $(`#${id}`).addEventListener("change", (event) => set({ [name]: event.target.value, at: "history" }));
}
