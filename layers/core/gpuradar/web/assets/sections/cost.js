// What a job costs under each way to buy, as `gpuradar cost` says.

const JOB_STATE = ["job", "for", "daily", "purchase", "options"];
const [FIRST_OPTIONS, MOST_OPTIONS] = [15, 200];

function winsAbove(option) {
  const share = breakEven(option);
  return share === null ? [] : [share ? `${percent(share)} of ${lengthOf(option.hours.number)}` : "never"];
}

const OPTION_COLUMNS = [
  { name: "total", title: "Total", number: true, cell: ({ total }) => [`$${withCommas(total.toFixed(2))}`] },
  { name: "unit", title: "$/GPU-hour", number: true, cell: ({ hourly, offer }) => [money(hourly.over(offer.count))] },
  { name: "purchase", title: "Purchase", cell: ({ term, hours, upfront }) => {
    const times = term.hours && hours.number > term.hours ? `${hours.number / term.hours} × ` : "";
    return withNote(times + termTitle(term), upfront && `${money(upfront)} upfront`);
  } },
  { name: "cloud", title: "Cloud", cell: ({ offer }) => [swatch(offer.cloud), offer.cloud.title] },
  { name: "instance", title: "Instance", cell: ({ offer }) => instanceCell(offer.cloud.offers[offer.number]) },
  { name: "region", title: "Place", cell: ({ offer, others }) => withNote(el("span", {}, placeOf(offer)), others && `+${others}`) },
  { name: "machines", title: "Machines", cell: ({ machines, offer, spare }) => withNote(`${number(machines)} of ${hardware(offer)}`, spare && `${spare} spare`) },
  { name: "network", title: "Network", cell: ({ offer, machines }) => [network(offer) ?? (machines > 1 && "no fabric")] },
  { name: "wins", title: "Wins above", cell: winsAbove },
  { name: "band", title: "Interrupted", cell: ({ offer }) => [bandOf(offer)?.band] },
  { name: "stock", title: "Stock", cell: ({ stock, offer }) => [stock !== "unknown" && stockTag(stock), offer.stale && tag("warn", "stale")] },
];

function costNotes(job, shown) {
  const { CAPPED, CAPPED_FROM, MARKETPLACES } = TABLES.gaps;
  const cloudsWhere = (test) => unique(shown.filter((option) => test(option.offer.cloud, option)).map(({ offer }) => offer.cloud.title)).join(", ");
  const lacking = cloudsWhere((cloud) => !cloud.side.terms);
  const capped = cloudsWhere(({ name }, { hours }) => CAPPED.includes(name) && hours.exceeds(CAPPED_FROM));
  const hosts = cloudsWhere(({ name }, { machines }) => MARKETPLACES.includes(name) && machines > 1);
  const dates = shown.map(({ term }) => term.asOf).filter(Boolean).sort();
  return [
    shown.length && "Options in one machine or with a fabric come first, then the others, then those sold out, each by total. +3 counts further places.",
    shown.some(({ term }) => term.hours) && "A commitment is paid for in whole terms, and beats on-demand above the share of use under “Wins above”. It reserves no machines.",
    shown.some(({ term }) => term.purchase === "spot") && "Spot totals are at today's price, with no work lost to interruptions.",
    dates.length && `Terms are as of ${dates[0].slice(0, 10)} or later.`,
    lacking && `No reserved or committed prices are known for ${lacking}.`,
    capped && `Totals on ${capped} count every hour, and may be too high: some plans cap a month's bill.`,
    shown.some(({ stock, machines }) => stock === "available" && machines > 1) && "In stock means that one machine is: these clouds do not say how many they have.",
    hosts && `A price on ${hosts} is one host's, so further machines may cost more.`,
    ...unseenBy(job.filters),
    ...unreadClouds(job.filters),
    "No tax, storage or traffic is counted. gpuradar cost adds your discounts, quota and capacity blocks.",
  ].filter(Boolean).map((note) => el("li", {}, note));
}

function showCost() {
  for (const field of $("#job").elements) choose(field, get(field.name));
  const job = get("job").trim() ? attempt(() => readJob(get("job"), get("for"), get("daily"), get("purchase"))) : null;
  const isRead = Boolean(job && !job.error);
  const options = isRead ? optionsFor(job) : [];
  const shown = shortlist(options, get("options") ? MOST_OPTIONS : FIRST_OPTIONS, Boolean(get("options")));
  $("#options").hidden = !shown.length;
  fill("#options tbody", ...shown.map((option) => bodyRow(OPTION_COLUMNS, option)));
  $("#all-options").hidden = options.length <= FIRST_OPTIONS;
  fill("#all-options", get("options") ? "Show fewer options" : `Show ${Math.min(options.length, MOST_OPTIONS)} options`);
  fill("#cost-notes", ...(isRead ? costNotes(job, shown) : []));
  if (isRead) {
    const daily = job.perDay.number < 24 && `${job.perDay.number} hours a day`;
    const said = [`${counted(job.gpus, "GPU")} in all`, `for ${lengthOf(job.hours.number)}`, daily, job.ways.join(" or "), ...understood(job.filters)].filter(Boolean);
    fill("#job-asked", ...understoodChips(said), !shown.length && el("strong", {}, "No machine with whole cards can be bought that way."));
  } else if (job) fill("#job-asked", complaint(job.error, "job", "cost"));
  else if (cardModels.length) {
    const example = `16x${offersByModel.get(cardModels[0])[0].gpu}`;
    fill("#job-asked", "For example,", action(`${example} for a year`, () => go({ job: example, for: "1y", at: "cost" })));
  }
}

fill("#options thead", headRow(OPTION_COLUMNS));
fillSelect($("#job").elements.purchase, [["", "Any"], ...TABLES.purchases.map((purchase) => [purchase, purchase])]);
$("#job").addEventListener("submit", (event) => event.preventDefault());
$("#job").addEventListener("input", ({ target: { name, value, options } }) => set({ [name]: value, at: "cost" }, options ? null : name));
$("#all-options").addEventListener("click", () => {
  if (get("options")) return go({ options: "", at: "cost" });
  const keys = () => [...$("#options tbody").rows].map((row) => row.querySelector("a").href + row.cells[0].textContent);
  const before = new Set(keys());
  set({ options: "all", at: "cost" });
  $("#options tbody").rows[keys().findIndex((key) => !before.has(key))]?.querySelector("a").focus();
});
