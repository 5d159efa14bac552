// A card for each model: every cloud's lowest price per GPU, spot beside on-demand.

const FIRST_CARDS = matchMedia("(max-width: 700px)").matches ? 4 : 8;

/** 0 may win, by the rule of lows_of in parts.py. The others are shown, labelled, where a cloud has nothing better. */
const handicap = (offer) => (offer.stock === "unavailable" ? 1 : 0) + (offer.slice ? 2 : 0);
const better = (a, b) => handicap(a) - handicap(b) || a.unit - b.unit;

/** By the sum of the clouds' prices, so that models that are powerful and widely sold come first. */
const models = (() => {
  const found = new Map();
  for (const offer of offers.filter((offer) => offer.unit)) {
    if (!found.has(offer.model)) found.set(offer.model, new Map());
    const byCloud = found.get(offer.model);
    if (!byCloud.has(offer.cloud)) byCloud.set(offer.cloud, {});
    const lows = byCloud.get(offer.cloud);
    if (!lows[offer.market] || better(offer, lows[offer.market]) < 0) lows[offer.market] = offer;
  }
  const lead = (row) => row["on-demand"] ?? row.spot;
  const weight = ({ rows }) => rows.reduce((sum, row) => sum + lead(row).unit, 0);
  return [...found]
    .map(([name, byCloud]) => ({ name, rows: [...byCloud.values()].sort((a, b) => better(lead(a), lead(b))) }))
    .sort((a, b) => weight(b) - weight(a));
})();

function priceCell(offer, best) {
  if (!offer) return el("td", { class: "number muted" }, "–");
  const wins = !handicap(offer) && offer.unit === best;
  const soldOut = offer.stock === "unavailable";
  const notes = [offer.slice && "slice", soldOut && "sold out", ageOf(offer.readAt) > patience(offer.cloud) && "stale"];
  const note = notes.filter(Boolean).join(", ");
  const about = `${gpus(offer.count)} × ${offer.model} ${offer.form ?? ""}, ${offer.instance}, ${offer.region}`;
  const click = () => {
    const wanted = { model: offer.model, cloud: offer.cloud.name, market: offer.market };
    set({ ...NO_FILTERS, ...wanted, sort: "", stock: soldOut && "any", gpus: offer.slice && "any" });
    visit("#offers");
  };
  const look = wins ? "price best" : handicap(offer) ? "price muted" : "price";
  const title = `${wins ? "Cheapest: " : ""}${about}`;
  const button = el("button", { type: "button", class: look, title, click }, money(offer.unit), note && el("small", {}, note));
  return el("td", { class: "number" }, button);
}

function card({ name, rows }) {
  const best = MARKETS.map((market) =>
    Math.min(...rows.map((row) => row[market]).filter((offer) => offer && !handicap(offer)).map((offer) => offer.unit)));
  const line = (row) => {
    const { cloud } = row["on-demand"] ?? row.spot;
    const cells = MARKETS.map((market, index) => priceCell(row[market], best[index]));
    return el("tr", {}, el("th", { scope: "row" }, swatch(cloud), cloud.title), ...cells);
  };
  const titles = ["Cloud", "On-demand", "Spot"].map((text, index) => el("th", { scope: "col", class: index ? "number" : "" }, text));
  const link = { type: "button", class: "link", "aria-label": `History of ${name}`, click: () => openChart(name) };
  return el("article", { class: "card", "aria-label": name },
    el("div", { class: "heading" }, el("h3", {}, name), el("button", link, "History")),
    el("table", {}, el("thead", {}, el("tr", {}, ...titles)), el("tbody", {}, ...rows.map(line))));
}

function showCheapest() {
  const all = get("models") === "all";
  const cards = models.slice(0, all ? undefined : FIRST_CARDS).map(card);
  $("#cards").replaceChildren(...(cards.length ? cards : [el("p", { class: "muted" }, "The catalog has no GPU offers.")]));
  $("#all-models").hidden = models.length <= FIRST_CARDS;
  $("#all-models").textContent = all ? "Show fewer models" : `Show all ${models.length} models`;
  $("#all-models").setAttribute("aria-expanded", all);
}

$("#all-models").addEventListener("click", () => {
  set({ models: get("models") === "all" ? "" : "all" });
  if (!get("models")) visit("#cheapest");
});
