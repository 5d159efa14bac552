// The words of `gpuradar query`, as offers/words.py reads them. The result has the same names and values.

/** The percentage at which a band of interruptions ends, or null for what is no band. */
function upperEnd(band) {
  const { BAND, ANY_BAND } = TABLES.interruption_limit;
  const found = new Pattern(BAND).fullmatch(band.trim().replaceAll("–", "-"));
  if (!found || (found[1] && Number(found[2]) !== 20)) return null;
  return found[1] ? ANY_BAND : Number(found[2]);
}

const parseWords = (() => {
  const T = TABLES.words;
  const isUpper = (word) => word === word.toUpperCase();
  const isNamed = (filter, word) => namesOf(filter).some((name) => lower(name) === lower(word));
  const isCount = ([name]) => name.endsWith("gpu_count");

  function refuse(message) {
    throw new WordError(message);
  }

  function range(text, field) {
    const found = T.RANGE.fullmatch(text);
    if (!found) return null;
    const ends = Object.entries({ min: found[1] ?? found[3], max: found[4] ?? (found[2] ? null : found[1]) });
    const amount = (end) => end.split("/").map(Number).reduce((top, bottom) => top / bottom);
    return Object.fromEntries(ends.filter(([, end]) => end).map(([side, end]) => [`${side}_${field}`, amount(end)]));
  }

  const memory = (text) => (T.GIGABYTES.all(text).length ? range(T.GIGABYTES.sub("", text), "gpu_memory") : null);

  function place(word) {
    const [label, value] = atColon(word);
    if (value && lower(label) === "location") {
      return { location: [locationOf(value) ?? refuse(`${quoted(value)} is no country or continent.`)] };
    }
    const found = locationOf(word);
    if (found && T.DOUBTFUL_CODES.includes(lower(word)) && !isUpper(word)) {
      refuse(`${quoted(word)} is not clear here. For ${locationTitle(found)}, write its name or location:${word}.`);
    }
    return found && { location: [found] };
  }

  function interruption(value) {
    const [limit, { LOWEST, ANY_BAND }] = [upperEnd(value), TABLES.interruption_limit];
    if (!(limit >= LOWEST && limit <= ANY_BAND)) refuse("A limit on interruptions is 5%, 10%, 15% or 20%.");
    return { max_interruption: limit };
  }

  function plain(word) {
    const [folded, providers] = [fold(word), namesOf("provider")];
    const exact = providers.filter((name) => fold(name) === folded);
    const provider = exact.length ? exact : providers.filter((name) => folded.length > 3 && name.startsWith(folded));
    if (provider.length === 1) return { provider };
    for (const [keyword, [name, value]] of T.KEYWORDS) {
      if (fold(keyword) === folded) return { [name]: typeof value === "string" ? [value] : value };
    }
    const [label, value] = atColon(word);
    if (value && T.LABELS.has(lower(label))) return { [T.LABELS.get(lower(label))]: [value] };
    if (value && lower(label) === "interruption") return interruption(value);
    const count = T.COUNT.fullmatch(lower(word));
    return count ? range(count[1] ?? count[2], "gpu_count") : memory(lower(word));
  }

  function named(word) {
    const field = ["region", "zone", "instance_name"].find((filter) => isNamed(filter, word));
    if (field) return { [field]: [word] };
    if (/[*?]/.test(word)) return { [/[._]/.test(word) ? "instance_name" : "region"]: [word] };
    return T.REGION.fullmatch(lower(word)) || TABLES.regions.has(lower(word)) ? { region: [word] } : null;
  }

  function excluded(word) {
    const [label, value] = atColon(word);
    if (lower(label) !== "not") return null;
    const part = locationOf(value) ? { location: [locationOf(value)] } : plain(value) ?? place(value) ?? named(value);
    const [name] = Object.keys(part ?? {});
    if (!["location", "region", "provider"].includes(name)) refuse("“not:” leaves out a place, a region or a cloud, as in not:china or not:aws.");
    return { [`exclude_${name}`]: part[name] };
  }

  function combine(parts) {
    const merged = {};
    for (const [name, value] of parts.flatMap(Object.entries)) {
      if (Array.isArray(value)) merged[name] = unique([...(merged[name] ?? []), ...value]);
      else if ((merged[name] ??= value) !== value) {
        refuse(name === "spot" ? "Give spot or on-demand, or neither for both." : `One limit is given twice, as ${merged[name]} and as ${value}.`);
      }
    }
    if (merged.spot === false && "max_interruption" in merged) refuse("Only spot offers have a band of interruptions.");
    for (const [name, low] of Object.entries(merged)) {
      const high = merged[name.replace(/^min_/, "max_")];
      if (name.startsWith("min_") && low > high) refuse(`Nothing is at least ${low} and at most ${high}.`);
    }
    return merged;
  }

  class Reading {
    parts = [];
    counts = new Set(); // one for each model named

    constructor(rest) {
      this.rest = rest;
    }

    filters() {
      while (this.rest.length) this.take();
      const bounds = this.parts.flatMap(Object.entries).filter(isCount);
      if (this.counts.size > 1 || unique(bounds.map(String)).length > new Map(bounds).size) {
        refuse("One search takes one GPU count: write A100:8 H100:8, or a100 h100 8x.");
      }
      return combine(this.parts);
    }

    take() {
      const { rest } = this;
      const [word, low] = [rest[0], lower(rest[0])];
      if (T.FILLER.includes(low)) rest.shift();
      else if (low === "or") {
        rest.shift();
        const before = this.kinds(0);
        if (!this.nextKinds().some((kind) => before.includes(kind))) refuse("“or” stands between two of a kind, as in a100 or h100.");
      } else if (T.PREPOSITIONS.includes(low)) this.preposition(rest.shift());
      else if (TABLES.phrases.LIMITS.has(low)) this.price(...rest.splice(0, 2));
      else this.phrase(takeCount(rest) ?? (plain(word) ? rest.shift() : takeName(rest)));
    }

    kinds(start) { return this.parts.slice(start).flatMap(Object.keys); }

    nextKinds() {
      const start = this.parts.length;
      while (this.rest.length && this.parts.length === start) this.take();
      return this.kinds(start);
    }

    /** Where `in` or `at` leads nowhere, or stands among countries, it has to be a country. */
    preposition(word) {
      const before = this.kinds(-1);
      const after = ["or", "and"].includes(lower(this.rest[0] ?? "")) ? [] : this.nextKinds();
      const leadsSomewhere = after.some((kind) => T.SOMEWHERE.includes(kind));
      if (!after.length || (before.includes("location") && after.includes("location")) || (isUpper(word) && !leadsSomewhere)) this.phrase(word);
    }

    price(word, amount = "") {
      if (/^\d+$/.test(amount) && /^gpus?$/i.test(this.rest[0] ?? "")) refuse(`${quoted(word)} limits the price. For a number of GPUs, write 8x or 8+x.`);
      const found = T.PRICE.fullmatch(lower(amount)) ?? refuse(`${quoted(word)} takes US dollars per GPU and hour, as in: ${word} 2.50.`);
      this.parts.push({ [`${TABLES.phrases.LIMITS.get(lower(word))}_price_per_gpu`]: Number(found[1].replace(",", ".")) });
    }

    phrase(word) {
      const part = plain(word) ?? excluded(word) ?? this.gpu(word) ?? place(word) ?? named(word);
      if (!part) throw unknownWord(word);
      this.parts.push(part);
    }

    gpu(word) {
      let [name, ...details] = word.split(":");
      const { before, first, last, after } = T.COUNTED.fullmatch(lower(name))?.groups ?? {};
      if ((first ?? last) && stated(first ?? last)) [name, details] = [first ?? last, [...details, before ?? after]];
      if (!stated(name) && !isNamed("gpu_name", name)) return null;
      if (stated(name) && asidesIn(name).length) refuse(`${quoted(asidesIn(name)[0])} is no part of a GPU's name.`);
      const bounds = countIn(name) === null ? [] : [{ min_gpu_count: countIn(name), max_gpu_count: countIn(name) }];
      for (const detail of details) {
        const found = memory(lower(detail)) ?? range(detail, "gpu_count");
        if (!found || found.max_gpu_count === 0) refuse(`After the colon in ${quoted(word)} comes a count or a size: ${name}:8, ${name}:2+, ${name}:80GB.`);
        bounds.push(found);
      }
      this.parts.push(...bounds);
      this.counts.add(String([...new Map(bounds.flatMap(Object.entries).filter(isCount))]));
      return { gpu_name: [name] };
    }
  }

  return (text) => {
    const words = splitWords(text, namesOf("provider"));
    if (words.length > T.MOST_WORDS || words.some((word) => word.length > T.LONGEST_WORD)) refuse(`That is too long. Give a few words, such as: ${T.EXAMPLES}.`);
    return new Reading(withCloudNames(words, namesOf("provider"))).filters();
  };
})();
