// The table of offers. Only one page of it is ever in the document, which keeps it quick.

const PAGE_ROWS = 25;
const NO_FILTERS = { q: "", model: "", cloud: "", market: "", gpus: "", stock: "", max: "", page: "", offer: "" };
const STOCK_WORDS = { available: "in stock", unknown: "unknown", unavailable: "sold out" };
const withNote = (text, note) => [text, note && el("small", {}, ` ${note}`)];

const COLUMNS = [
  { name: "model", title: "Model", key: (o) => o.model, cell: (o) => withNote(o.model, o.form) },
  { name: "count", title: "GPUs", number: true, key: (o) => o.count, cell: (o) => [gpus(o.count)] },
  { name: "unit", title: "$/GPU-hour", number: true, key: (o) => o.unit, cell: (o) => [money(o.unit)] },
  { name: "total", title: "$/hour", number: true, key: (o) => o.price, cell: (o) => [money(o.price)] },
  { name: "market", title: "Market", key: (o) => o.market, cell: (o) => [o.market] },
  { name: "cloud", title: "Cloud", key: (o) => o.cloud.title, cell: (o) => [swatch(o.cloud), o.cloud.title] },
  { name: "instance", title: "Instance", key: (o) => o.instance, cell: (o) => withNote(o.instance, o.variant) },
  { name: "region", title: "Region", key: (o) => o.region, cell: (o) => withNote(o.region, o.zone) },
  { name: "cpu", title: "vCPUs", number: true, key: (o) => o.cpu, cell: (o) => [number(o.cpu)] },
  { name: "memory", title: "RAM GiB", number: true, key: (o) => o.memory, cell: (o) => [number(o.memory)] },
  { name: "stock", title: "Stock", key: (o) => (o.stock === "unknown" ? null : o.stock), cell: (o) => [stockTag(o.stock)] },
  { name: "age", title: "Checked", number: true, key: (o) => -o.readAt, cell: (o) => [age(o.readAt, patience(o.cloud))] },
];

function stockTag(stock) {
  if (stock === "unknown") return el("span", { class: "muted" }, STOCK_WORDS.unknown);
  return tag(stock === "available" ? "good" : "bad", STOCK_WORDS[stock]);
}

function sorting() {
  const column = COLUMNS.find(({ name }) => name === get("sort").replace(/^-/, ""));
  return { column: column ?? COLUMNS.find(({ name }) => name === "unit"), down: Boolean(column) && get("sort").startsWith("-") };
}

const byUnit = [...offers].sort((a, b) => (a.unit ?? Number.MAX_VALUE) - (b.unit ?? Number.MAX_VALUE) || a.price - b.price);
const orders = new Map();

/** Ties stay cheapest first, and what is not known comes last in both directions. */
function sorted({ column, down }) {
  const name = `${column.name} ${down}`;
  if (!orders.has(name)) {
    const groups = new Map();
    for (const offer of byUnit) {
      const key = column.key(offer);
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(offer);
    }
    const keys = [...groups.keys()].filter((key) => key !== null).sort(column.number ? (a, b) => a - b : collator.compare);
    orders.set(name, [...(down ? keys.reverse() : keys), null].flatMap((key) => groups.get(key) ?? []));
  }
  return orders.get(name);
}

const searchable = (o) => (o.text ??= [
  o.model, o.model.replaceAll(" ", ""), o.form, o.cloud.name, o.cloud.title, o.instance, o.variant, o.region, o.zone, o.market,
].join(" ").toLowerCase());

/** Only what a number field can show counts, so that no filter is in force unseen. */
const maxPrice = () => (/^-?\d*\.?\d+(e[-+]?\d{1,2})?$/i.test(get("max")) ? Number(get("max")) : NaN);

/** As `Offer.key` writes it, which is how an alert's link names an offer. */
const keyOf = (o) =>
  [o.cloud.name, o.instance, o.region, o.zone, o.market, o.variant].map((part) => part.replaceAll("%", "%25").replaceAll("|", "%7C")).join("|");

/** Says which offer a link has opened, or that it is not listed, and leads on to others. */
function showLinked([offer]) {
  $("#linked").hidden = !get("offer");
  if (!get("offer")) return;
  const [cloud, instance, region, zone, market] = get("offer").split("|");
  const named = [clouds.get(cloud)?.title ?? cloud, instance, zone || region, market].filter(Boolean).join(", ");
  const words = offer
    ? "This is the offer that the link names."
    : `This page does not list the offer that the link names (${named}). It has been withdrawn, or is newer than the page.`;
  const others = offer ? { model: offer.model, market: offer.market, gpus: offer.slice && "slices" } : {};
  const click = () => {
    set({ ...NO_FILTERS, ...others });
    visit("#offers");
  };
  const history = () => openChart(offer.model, offer.cloud.name, offer.market);
  $("#linked").replaceChildren(el("span", {}, words),
    el("button", { type: "button", class: "link", click }, offer ? `All ${offer.model} ${offer.market} offers` : "All offers"),
    offer ? el("button", { type: "button", class: "link", click: history }, "Price history") : "");
}

/** The offers that match, and how many more would but for being sold out or slices. */
function matching() {
  if (get("offer")) return { found: offers.filter((o) => keyOf(o) === get("offer")), leftOut: 0 };
  const words = get("q").toLowerCase().split(/[\s,]+/).filter(Boolean);
  const [model, cloud, market, size, stock] = ["model", "cloud", "market", "gpus", "stock"].map(get);
  const max = maxPrice();
  const asked = sorted(sorting()).filter((o) =>
    (!model || o.model === model) && (!cloud || o.cloud.name === cloud) && (!market || o.market === market)
    && (Number.isNaN(max) || (o.unit !== null && o.unit <= max))
    && (!size || size === "any" || (size === "slices" ? o.slice : o.count >= Number(size)))
    && (!stock || stock === "any" || o.stock === stock)
    && words.every((word) => searchable(o).includes(word)));
  const found = asked.filter((o) => (size || !o.slice) && (stock || o.stock !== "unavailable"));
  return { found, leftOut: asked.length - found.length };
}

function offerRow(offer) {
  const row = el("tr", {}, ...COLUMNS.map((c) => el("td", { class: c.number ? `${c.name} number` : c.name }, ...c.cell(offer))));
  row.firstChild.dataset.count = gpus(offer.count);
  return row;
}

function showOffers() {
  const { column, down } = sorting();
  const { found, leftOut } = matching();
  showLinked(found);
  const pages = Math.max(1, Math.ceil(found.length / PAGE_ROWS));
  const page = Math.min(pages, Math.max(1, Number.parseInt(get("page"), 10) || 1));
  const rows = found.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS).map(offerRow);
  const nothing = el("tr", {}, el("td", { class: "empty muted", colspan: COLUMNS.length }, "No offer matches."));
  $("#table tbody").replaceChildren(...(rows.length ? rows : [nothing]));
  $("#count").textContent = `${number(found.length)} of ${counted(offers.length, "offer")}`;
  $("#left-out").hidden = !leftOut;
  $("#left-out").textContent = `Show ${number(leftOut)} more: sold out, or GPU slices`;
  $("#page").textContent = `Page ${number(page)} of ${number(pages)}`;
  for (const [button, target] of [[$("#previous"), page - 1], [$("#next"), page + 1]]) {
    button.value = target;
    button.setAttribute("aria-disabled", target < 1 || target > pages); // `disabled` would drop the keyboard's focus
  }

  for (const field of $("#filters").querySelectorAll("[name]")) {
    if (field.name === "sort") field.value = (down ? "-" : "") + column.name;
    else if (field.options) choose(field, get(field.name));
    else if (field.name === "max" && Number.isNaN(maxPrice())) field.value &&= "";
    else if (field.value !== get(field.name)) field.value = get(field.name);
  }
  $("#table thead tr").childNodes.forEach((title, index) => {
    if (COLUMNS[index] === column) title.setAttribute("aria-sort", down ? "descending" : "ascending");
    else title.removeAttribute("aria-sort");
  });
}

$("#table thead tr").append(...COLUMNS.map((column) => {
  const click = () => set({ sort: (sorting().column === column && !sorting().down ? "-" : "") + column.name, page: "" });
  return el("th", { scope: "col", class: column.number ? "number" : "" }, el("button", { type: "button", click }, column.title));
}));

const fields = $("#filters").elements;
const modelNames = [...new Set(offers.map((offer) => offer.model))].sort(collator.compare);
fillSelect(fields.model, [["", "All models"], ...modelNames.map((model) => [model, model])]);
fillSelect(fields.cloud, [["", "All clouds"], ...data.clouds.map((cloud) => [cloud.name, cloud.title])]);
fillSelect(fields.sort, COLUMNS.flatMap(({ name, title }) => [[name, `${title} ↑`], [`-${name}`, `${title} ↓`]]));

$("#filters").addEventListener("submit", (event) => event.preventDefault());
$("#filters").addEventListener("input", ({ target }) => {
  // Typing makes one step of the browser's history, not one for each letter.
  set({ [target.name]: target.value, page: "", offer: "" }, { replace: !target.options && Boolean(get(target.name)) });
});
$("#clear").addEventListener("click", () => set(NO_FILTERS));
$("#left-out").addEventListener("click", () => {
  set({ gpus: get("gpus") || "any", stock: get("stock") || "any", page: "" });
  visit("#offers");
});
for (const button of [$("#previous"), $("#next")]) {
  button.addEventListener("click", () => {
    if (button.getAttribute("aria-disabled") === "true") return;
    set({ page: button.value === "1" ? "" : button.value });
    if ($("#table").getBoundingClientRect().top < 0) $("#table").scrollIntoView();
  });
}
