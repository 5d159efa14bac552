// The many spellings of an accelerator's name, as offers/names.py reads them.

const { stated, countIn, asidesIn } = (() => {
  const T = TABLES.names;
  const tidy = (raw) => wordsIn(lower(raw)).join(" ");
  const parts = (text) => wordsIn(T.SEPARATORS.sub(" ", lower(text)));
  const unwrap = (raw) => T.PLAN.fullmatch(tidy(raw))?.slice(1).join("") ?? tidy(raw);
  const label = (raw) => TABLES.labels.get(tidy(raw)) ?? TABLES.labels.get(unwrap(raw));

  function nearest(sizes, figure) {
    const near = sizes.filter((size) => figure / size >= T.LOWEST && figure / size <= T.HIGHEST);
    return sortedBy(near, (size) => [Math.abs(size - figure)])[0];
  }

  function find(words) {
    const key = words.join(" ").replace(/(?<!\d) | (?!\d)/g, "");
    return TABLES.model_keys.get(T.PRO_EDITION.fullmatch(key)?.[1] ?? (T.GEFORCE_NUMBER.match(key) ? `rtx${key}` : key));
  }

  function parse(raw) {
    let text = T.MEMORY_TYPE.sub(" ", T.COUNT.sub("", T.GLUED.sub("", parts(raw).join(" ").replaceAll("max q", "maxq"))));
    const [slices, sizes, forms] = [T.MIG, T.MEMORY, T.FORM].map((pattern) => {
      const found = pattern.all(text).map((match) => match[1]);
      text = pattern.sub(" ", text);
      return found;
    });
    const name = find(wordsIn(text).filter((word) => !T.BRANDS.has(word) && !T.FILLER.includes(word)));
    if (!name || [slices, sizes, forms].some((found) => found.length > 1)) return null;
    const [vendor, memories, rare] = TABLES.models.get(name);
    if (wordsIn(text).some((word) => (T.BRANDS.get(word) ?? vendor) !== vendor)) return null;
    const card = { name, memory: null, form: forms.length ? T.FORMS.get(forms[0].slice(0, 3)) : null, share: 1 };
    if (sizes.length) {
      card.memory = memories.length ? nearest([...memories, ...rare], Number(sizes[0])) : Number(sizes[0]);
      if (!card.memory) return null;
    }
    if (!slices.length) return card;
    const fits = (card.memory ? [card.memory] : memories).flatMap((memory) =>
      T.MIG_SHARES.filter((share) => nearest([memory * share], Number(slices[0]))).map((share) => ({ ...card, memory, share })));
    return fits.length === 1 ? fits[0] : null;
  }

  /** The card with only what the text says of it, or null if it is not known. */
  const stated = (raw) => parse(unwrap(raw)) ?? (label(raw) ? { name: label(raw), memory: null, form: null, share: 1 } : null);

  /** The number of cards that a known card's name states, or null. */
  function countIn(raw) {
    const [card, [found]] = [stated(raw), T.COUNT.all(parts(unwrap(raw)).join(" "))];
    if (!card || (!found && card.share === 1)) return null;
    return (found ? Number(found[0].replace(/\D/g, "")) : 1) * card.share;
  }

  const asidesIn = (raw) => (label(raw) ? [] : parts(raw).filter((word) => T.ASIDES.includes(word)));
  return { stated, countIn, asidesIn };
})();
