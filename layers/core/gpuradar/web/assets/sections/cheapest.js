// A card for each model: every cloud's lowest price per GPU, spot beside on-demand.

const FIRST_CARDS = matchMedia("(max-width: 700px)").matches ? 4 : 8;
const FIRST_CLOUDS = 5;
const cardModels = data.models.filter((model) => offersByModel.get(model).some((offer) => offer.unit));

/** The best of some offers. One with a handicap is shown, labelled, only where there is nothing better. */
const bestOf = (some) => some.reduce((best, offer) => ((offer.handicap - best.handicap || offer.unit - best.unit) < 0 ? offer : best));

function priceCell(offer, best) {
  if (!offer) return el("td", { class: "number muted" }, "–");
  const wins = !offer.handicap && offer.unit === best;
  const machine = offer.count !== 1 && `${gpus(offer.count)}× ${money(offer.price)}/h`;
  const flags = [offer.resoldFrom && "resold", offer.slice && "slice", offer.soldOut && "sold out", (offer.stale || ageOf(offer.readAt) > patience(offer.cloud)) && "stale"];
  const notes = [machine, flags.filter(Boolean).join(", ")].filter(Boolean).map((note) => el("small", {}, ` ${note}`));
  const click = () => go({ ...NO_FILTERS, model: offer.model, cloud: offer.cloud.name, market: offer.market, sort: "", at: "offers" });
  const look = wins ? "price best" : offer.handicap ? "price muted" : "price";
  const title = `${wins ? "Cheapest: " : ""}${hardware(offer)} for ${money(offer.price)} an hour, ${[offer.instance, variantNote(offer.variant), offer.region].filter(Boolean).join(", ")}`;
  return el("td", { class: "number" }, el("button", { type: "button", class: look, title, click }, money(offer.unit), ...notes));
}

function card(model) {
  const byCloud = grouped(offersByModel.get(model).filter((offer) => offer.unit), (offer) => offer.cloud);
  const lows = [...byCloud.values()].map((some) => MARKETS.map((market) => some.filter((offer) => offer.market === market)).map((part) => part[0] && bestOf(part)));
  const lead = (row) => row.find(Boolean);
  const rows = sortedBy(lows, (row) => [lead(row).handicap, lead(row).unit]);
  const best = MARKETS.map((_, at) => Math.min(...rows.map((row) => row[at]).filter((offer) => offer && !offer.handicap).map((offer) => offer.unit)));
  const winners = best.map((unit, at) => rows.find((row) => row[at]?.unit === unit && !row[at].handicap));
  const few = unique([...winners.filter(Boolean), ...rows]).slice(0, FIRST_CLOUDS);
  const isLong = rows.length > FIRST_CLOUDS + 1;
  const shown = isLong && !getAll("card").includes(model) ? rows.filter((row) => few.includes(row)) : rows;
  const line = (row) => el("tr", {}, el("th", { scope: "row" }, swatch(lead(row).cloud), lead(row).cloud.title), ...row.map((offer, at) => priceCell(offer, best[at])));
  const titles = ["Cloud", "On-demand", "Spot"].map((text, index) => el("th", { scope: "col", class: index ? "number" : "" }, text));
  return el("article", { class: "card", "aria-label": model },
    el("div", { class: "heading" }, el("h3", {}, model), action("History", () => openChart(model), { "aria-label": `History of ${model}` })),
    el("table", {}, el("thead", {}, el("tr", {}, ...titles)), el("tbody", {}, ...shown.map(line))),
    isLong && cloudsToggle(model, rows.length - shown.length));
}

function cloudsToggle(model, hidden) {
  function click() {
    set({ card: hidden ? [...getAll("card"), model] : getAll("card").filter((each) => each !== model), at: "cheapest" });
    $("#cards").children[cardModels.indexOf(model)].lastChild.focus();
  }
  return action(hidden ? `${hidden} more clouds` : "Fewer clouds", click, { "aria-expanded": !hidden });
}

function showCheapest() {
  const all = get("models") === "all";
  const cards = cardModels.slice(0, all ? undefined : FIRST_CARDS).map(card);
  fill("#cards", ...(cards.length ? cards : [el("p", { class: "muted" }, "The catalog has no GPU offers.")]));
  $("#all-models").hidden = cardModels.length <= FIRST_CARDS;
  $("#all-models").textContent = all ? "Show fewer models" : `Show all ${cardModels.length} models`;
  $("#all-models").setAttribute("aria-expanded", all);
}

$("#all-models").addEventListener("click", () => {
  if (get("models") === "all") return go({ models: "", at: "cheapest" });
  set({ models: "all", at: "cheapest" });
  $("#cards").children[FIRST_CARDS].querySelector("button").focus();
});
