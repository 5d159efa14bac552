// Which offers pass the filters that words stand for, as in offers/filters.py.

/** The name, memory, form and count that a word asks for. A name outside the table stands for itself. */
function cardOf(word) {
  const card = stated(word);
  return card ? { ...card, count: countIn(word) } : { name: word };
}

const passing = (() => {
  const MEASURES = { gpu_count: "count", gpu_memory: "gpuMemory", price: "price", price_per_gpu: "unit" };
  const PATTERNS = { instance_name: "instance", region: "region", zone: "zone" };
  const TEXTS = { availability: "stock", cpu_arch: "arch", gpu_vendor: "vendor", gpu_form: "form", ...PATTERNS };

  /** A test that is made once for each distinct value. */
  function on(value, accepts) {
    const known = new Map();
    return (offer) => {
      const key = value(offer);
      if (!known.has(key)) known.set(key, accepts(key));
      return known.get(key);
    };
  }

  /** A shell's pattern. It is walked, since a regular expression of many stars could take for ever. */
  function fits(pattern, text) {
    let ends = [0];
    for (const [token, not, set] of pattern.matchAll(/\[(!?)([^\]]+)\]|[^]/g)) {
      const inSet = (char) => [...set.matchAll(/(.)-(.)|./g)].some(([one, from = one, to = one]) => from <= char && char <= to);
      const takes = (char) => (set ? inSet(char) !== Boolean(not) : token === "?" || token === char);
      if (token === "*") ends = Array.from({ length: text.length - ends[0] + 1 }, (_, more) => ends[0] + more);
      else ends = ends.filter((end) => end < text.length && takes(text[end])).map((end) => end + 1);
      if (!ends.length) return false;
    }
    return ends.includes(text.length);
  }

  function anyCard(words) {
    const cards = words.map(cardOf);
    return on((o) => o.machine, (m) => cards.some((card) => lower(card.name) === lower(m.gpu)
      && [[card.memory, m.gpuMemory], [card.form, m.form], [card.count, m.count]].every(([asked, has]) => asked == null || asked === has)));
  }

  function test(name, value) {
    if (name === "max_interruption") return on((o) => bandOf(o)?.band, (band) => Boolean(band) && (upperEnd(band) ?? Infinity) <= value);
    if (/^(min|max)_/.test(name)) {
      const field = MEASURES[name.slice(4)];
      return (o) => o[field] !== null && (name.startsWith("min") ? o[field] >= value : o[field] <= value);
    }
    if (name.startsWith("exclude_")) {
      const isNamed = test(name.replace("exclude_", ""), value);
      return (o) => !isNamed(o);
    }
    if (name === "spot") return (o) => (o.market === "spot") === value;
    if (name === "gpu_name") return anyCard(value);
    if (name === "model") return on((o) => o.machine, (m) => value.includes(m.model) || value.includes(m.gpu));
    if (name === "location") return on((o) => o.country, (country) => locationsOf(country).some((place) => value.includes(place)));
    if (name === "fabric") return on((o) => o.fabric, (fabric) => value.some((word) => TABLES.fabrics.get(word).includes(fabric)));
    const matches = (text) => value.map(lower).some((word) => word === text || (name in PATTERNS && fits(word, text)));
    return on((o) => (name === "provider" ? o.cloud.name : o[TEXTS[name]]), (text) => text !== null && matches(lower(text)));
  }

  return (some, filters) => Object.entries(filters).reduce((left, [name, value]) => left.filter(test(name, value)), some);
})();
