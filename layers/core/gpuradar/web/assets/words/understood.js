// Filters in plain words, to show what a search was taken to mean.

const understood = (() => {
  const cloudTitle = (name) => clouds.get(name)?.title ?? name;
  const cardTitle = (word) => {
    const { name, memory, form } = cardOf(word);
    return [name, memory && `${memory} GB`, form].filter(Boolean).join(" ");
  };
  const LISTS = {
    gpu_name: ["", cardTitle], gpu_form: ["", (form) => TABLES.names.FORMS.get(form.slice(0, 3))], gpu_vendor: ["made by "],
    provider: ["on ", cloudTitle], location: ["in ", locationTitle], region: ["region "], zone: ["zone "], instance_name: ["instance "],
    exclude_provider: ["not on ", cloudTitle], exclude_location: ["not in ", locationTitle], exclude_region: ["not in region "],
    availability: ["", (stock) => STOCK_WORDS[stock]], cpu_arch: ["CPU: "], fabric: ["network: "],
  };
  const BOUNDS = {
    gpu_count: [(count) => (count ? gpus(count) : "0"), (last) => `GPU${last === 1 ? "" : "s"} a machine`],
    gpu_memory: [String, () => "GB a GPU"],
    price_per_gpu: [money, () => "per GPU-hour"],
  };

  function bounded(filters, field) {
    const [low, high, [amount, unit]] = [filters[`min_${field}`], filters[`max_${field}`], BOUNDS[field]];
    if (low === undefined) return high !== undefined && `at most ${amount(high)} ${unit(high)}`;
    if (high === undefined) return `at least ${amount(low)} ${unit(low)}`;
    return `${unique([low, high]).map(amount).join(" to ")} ${unit(high)}`;
  }

  return (filters) => [
    ...Object.entries(LISTS).map(([name, [lead, title = String]]) => filters[name] && lead + unique(filters[name].map((each) => title(each))).join(" or ")),
    ...Object.keys(BOUNDS).map((field) => bounded(filters, field)),
    "spot" in filters && MARKETS[Number(filters.spot)],
    filters.max_interruption && `interrupted at most ${filters.max_interruption}%`,
  ].filter(Boolean);
})();
