// The form over the table of offers, and what it asks for.

const NO_FILTERS = { q: "", model: "", cloud: "", place: "", market: "", gpus: "", stock: "", max: "", "max-total": "", page: "", offer: "", "rivals-page": "" };
/** The fields that take several values, with the words for one and for none. */
const SEVERAL = new Map([
  ["model", [String, "All models"]],
  ["cloud", [(name) => clouds.get(name)?.title ?? name, "All clouds"]],
  ["place", [(place) => locationTitle(locationOf(place) ?? place), "Anywhere"]],
]);
const searchFields = $("#filters").elements;

/** Only what a number field can show counts, so that no filter is in force unseen. */
const numberIn = (name) => (/^-?\d*\.?\d+(e[-+]?\d{1,2})?$/i.test(get(name)) ? Number(get(name)) : undefined);
const choiceIn = (name) => (get(name) === "any" ? "" : get(name));

/** The filters of the fields other than the search. */
function chosenFilters() {
  const several = (name) => (getAll(name).length ? getAll(name) : undefined);
  const [size, stock] = ["gpus", "stock"].map(choiceIn);
  const filters = {
    model: several("model"),
    provider: several("cloud"),
    location: several("place")?.map(locationOf),
    spot: MARKETS.includes(get("market")) ? get("market") === "spot" : undefined,
    availability: stock === "open" ? ["available", "unknown"] : stock ? [stock] : undefined,
    [size === "slices" ? "max_gpu_count" : "min_gpu_count"]: size === "slices" ? 0.999 : size ? Number(size) : undefined,
    max_price_per_gpu: numberIn("max"),
    max_price: numberIn("max-total"),
  };
  return Object.fromEntries(Object.entries(filters).filter(([, value]) => value !== undefined));
}

/** The filters of the words and of the other fields, or the words' `error`. Under a linked offer, no filter means its rivals. */
function asked() {
  return attempt(() => {
    const [said, chosen, linked] = [parseWords(get("q")), chosenFilters(), offerAt(get("offer"))];
    const rivals = linked && !Object.keys({ ...said, ...chosen }).length ? { model: [linked.model], spot: linked.market === "spot" } : null;
    return { said, chosen: rivals ?? chosen, rivalsOf: rivals && linked };
  });
}

function showSearch({ said, error, rivalsOf }) {
  for (const name of ["q", "market"]) choose(searchFields[name], get(name));
  for (const name of ["gpus", "stock"]) choose(searchFields[name], choiceIn(name));
  for (const name of ["max", "max-total"]) choose(searchFields[name], numberIn(name) === undefined ? "" : get(name));
  const chips = [...SEVERAL].flatMap(([name, [title, none]]) => {
    searchFields[name].value = "";
    searchFields[name].options[0].text = getAll(name).length ? `${getAll(name).length} chosen: add…` : none;
    return getAll(name).map((value) => {
      function click() {
        set({ [name]: getAll(name).filter((each) => each !== value), page: "", at: "offers" });
        searchFields[name].focus();
      }
      return el("button", { type: "button", class: "chip", "aria-label": `Remove ${title(value)}`, click }, `${title(value)} ✕`);
    });
  });
  const meaning = error ? [complaint(error, "q", "offers")] : understoodChips(understood(said));
  fill("#asked", ...meaning, ...chips, rivalsOf && `The offer above, among all ${rivalsOf.model} ${rivalsOf.market} offers.`);
}

const understoodChips = (phrases) => [phrases.length > 0 && "Understood as", ...phrases.map((phrase) => el("span", { class: "chip" }, phrase))];

/** The continents with offers, then the EU, then the countries. */
function placeChoices() {
  const found = unique([...clouds.values()].flatMap((cloud) => cloud.places.flatMap(([, , country]) => locationsOf(country))));
  return sortedBy(found, (place) => [TABLES.countries.has(place), locationTitle(place)]);
}

const choices = { model: data.models, cloud: [...clouds.keys()], place: placeChoices() };
for (const [name, [title, none]] of SEVERAL) {
  fillSelect(searchFields[name], [["", none], ...choices[name].map((value) => [value, title(value)])]);
}
// A model in several sizes can also be chosen as a whole.
for (const [gpu, [first, second]] of grouped(data.models, (model) => offersByModel.get(model)[0].gpu)) {
  const { model } = searchFields;
  if (second && !data.models.includes(gpu)) model.add(new Option(gpu, gpu), [...model.options].find(({ value }) => value === first));
}

$("#filters").addEventListener("submit", (event) => event.preventDefault());
$("#filters").addEventListener("input", ({ target: { name, value, options } }) => {
  if (!SEVERAL.has(name)) set({ [name]: value, page: "", at: "offers" }, options ? null : name);
});
for (const name of SEVERAL.keys()) {
  const select = searchFields[name];
  select.addEventListener("change", () => {
    set({ [name]: unique([...getAll(name), select.value]), page: "", at: "offers" });
    select.value = "";
  });
  // An arrow key on a closed list would choose its next entry, and so add it. The list opens instead.
  select.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowDown" || !select.showPicker) return;
    event.preventDefault();
    select.showPicker();
  });
}
$("#clear").addEventListener("click", () => set({ ...NO_FILTERS, at: "offers" }));
