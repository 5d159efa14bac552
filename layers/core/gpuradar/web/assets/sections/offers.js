// The table of offers. Only one page of it is ever in the document, which keeps it quick.

const PAGE_ROWS = 25;

const instanceCell = (o) => [offerLink(o.key, wrapping(o.instance)), ...withNote("", variantNote(o.variant))];
const COLUMNS = [
  { name: "model", title: "Model", key: (o) => o.model, cell: (o) => withNote(o.model, o.form) },
  { name: "count", title: "GPUs", number: true, key: (o) => o.count, cell: (o) => [gpus(o.count)] },
  { name: "unit", title: "$/GPU-hour", number: true, key: (o) => o.unit, cell: (o) => [money(o.unit)] },
  { name: "total", title: "$/hour", number: true, key: (o) => o.price, cell: (o) => [money(o.price)] },
  { name: "market", title: "Market", key: (o) => o.market, cell: (o) => [o.market] },
  { name: "cloud", title: "Cloud", key: (o) => o.cloud.title, cell: (o) => [swatch(o.cloud), o.cloud.title] },
  { name: "instance", title: "Instance", key: (o) => o.instance, cell: instanceCell },
  { name: "region", title: "Region", key: (o) => o.region, cell: (o) => withNote(el("span", {}, o.region), o.zone) },
  { name: "cpu", title: "vCPUs", number: true, key: (o) => o.cpu, cell: (o) => [number(o.cpu)] },
  { name: "memory", title: "RAM GiB", number: true, key: (o) => o.memory, cell: (o) => [number(o.memory)] },
  { name: "stock", title: "Stock", key: (o) => (o.stock === "unknown" ? null : o.stock), cell: (o) => [stockTag(o.stock)] },
  { name: "age", title: "Checked", number: true, key: (o) => -o.readAt, cell: (o) => [age(o.readAt, patience(o.cloud))] },
];

function sorting() {
  const column = COLUMNS.find(({ name }) => name === get("sort").replace(/^-/, ""));
  return { column, down: Boolean(column) && get("sort").startsWith("-") };
}

/** The offers in the view's order, and that order in words. Ties stay best first, and what is not known comes last. */
function ordered(found, filters) {
  const { column, down } = sorting();
  if (column) {
    const groups = grouped(bestFirst(found), column.key);
    const keys = [...groups.keys()].filter((key) => key !== null).sort(column.number ? (a, b) => a - b : byName);
    const list = [...(down ? keys.reverse() : keys), null].flatMap((key) => groups.get(key) ?? []);
    return { list, order: `By ${column.title}, ${down ? "highest" : "lowest"} first.` };
  }
  const last = "Stale, sold-out and sliced offers follow the others.";
  if (filters.model || filters.gpu_name) return { list: bestFirst(found), order: `Lowest price per GPU first. ${last}` };
  const groups = grouped(found, (offer) => offer.machine.model);
  const list = [].concat(...data.models.map((model) => bestFirst(groups.get(model) ?? [])));
  return { list, order: `Leading models first, each by its price per GPU. ${last}` };
}

const matching = ({ said, chosen, error }) => (error ? [] : passing(passing(offers, chosen), said));

function nothingFound({ said, chosen, error }) {
  if (error) return "The search is not understood.";
  const isCpu = said.max_gpu_count === 0 && "This page has only machines with a GPU.";
  return ["No offer matches.", isCpu, ...unreadClouds(said, chosen)].filter(Boolean).join(" ");
}

function showOffers() {
  const question = asked();
  const { list, order } = ordered(matching(question), { ...question.said, ...question.chosen });
  const pages = Math.max(1, Math.ceil(list.length / PAGE_ROWS));
  const ownPage = Math.floor(list.indexOf(question.rivalsOf) / PAGE_ROWS) + 1;
  const pageName = question.rivalsOf ? "rivals-page" : "page"; // so that closing an offer returns to the page that it was on
  const page = Math.min(pages, Math.max(1, Number.parseInt(get(pageName), 10) || ownPage));
  const rows = list.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS).map((offer) => {
    const row = bodyRow(COLUMNS, offer);
    if (offer.key === get("offer")) row.setAttribute("aria-current", "true");
    return row;
  });
  fill("#table tbody", ...rows, !rows.length && el("tr", {}, el("td", { class: "empty muted", colspan: COLUMNS.length }, nothingFound(question))));
  fill("#count", `${number(list.length)} of ${counted(offers.length, "offer")}`);
  fill("#order", order);
  fill("#unseen", ...(question.error ? [] : unseenBy(question.said, question.chosen)).map((note) => el("li", {}, note)));
  fill("#page", `Page ${number(page)} of ${number(pages)}`);
  for (const [button, target] of [[$("#previous"), page - 1], [$("#next"), page + 1]]) {
    Object.assign(button, { name: pageName, value: target });
    button.setAttribute("aria-disabled", target < 1 || target > pages); // `disabled` would drop the keyboard's focus
  }
  $("#export").disabled = !list.length;
  showSearch(question);
  showSorting();
}

function showSorting() {
  const { column, down } = sorting();
  searchFields.sort.value = column ? get("sort") : "";
  $("#table thead tr").childNodes.forEach((title, index) => {
    if (COLUMNS[index] === column) title.setAttribute("aria-sort", down ? "descending" : "ascending");
    else title.removeAttribute("aria-sort");
  });
}

/** Every page of the view. Unless a column was chosen, the rows are in the command's order. */
function exportedCsv() {
  const found = matching(asked());
  return csvOf(sorting().column ? ordered(found).list : sortedBy(found, (offer) => [offer.price, ...offer.identity]));
}

fill("#table thead", headRow(COLUMNS.map((column) => {
  const click = () => set({ sort: (sorting().column === column && !sorting().down ? "-" : "") + column.name, page: "", at: "offers" });
  return { ...column, title: el("button", { type: "button", click }, column.title) };
})));
fillSelect(searchFields.sort, [["", "Best first"], ...COLUMNS.flatMap(({ name, title }) => [[name, `${title} ↑`], [`-${name}`, `${title} ↓`]])]);

$("#export").addEventListener("click", () => download(`gpuradar-${data.sample ? "sample-" : ""}${data.time.slice(0, 10)}.csv`, exportedCsv()));
for (const button of [$("#previous"), $("#next")]) {
  button.addEventListener("click", () => {
    if (button.getAttribute("aria-disabled") === "true") return;
    set({ [button.name]: button.value, at: "offers" });
    if ($("#table").getBoundingClientRect().top < 0) $("#table").scrollIntoView();
  });
}
