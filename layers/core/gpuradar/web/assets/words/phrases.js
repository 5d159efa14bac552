// Cuts filter words into phrases, as offers/phrases.py does.

const { splitWords, withCloudNames, takeCount, takeName } = (() => {
  const T = TABLES.phrases;
  const RATE_LIMIT = new Pattern(T.RATE_LIMIT, "i");
  const placeLabel = (word) => T.PLACE_LABELS.find((label) => lower(word).startsWith(label)) ?? "";
  const cardIn = (words) => stated(atColon(words.join(" "))[0]);

  const labelled = (label, values) => values.split(",").filter(Boolean).map((value) => (value.startsWith(`${label}:`) ? value : `${label}:${value}`));

  /** The label of the place or cloud whose name the last word ends, if it has one. */
  function labelOf(words, names) {
    for (let length = 2; length <= T.LONGEST_NAME; length++) {
      const phrase = words.slice(-length).join(" ");
      if (!words.at(-1) || !placeLabel(phrase)) continue;
      const [label, name] = atColon(phrase);
      return locationOf(name) || names.includes(lower(name).replaceAll(" ", "")) ? label : "";
    }
    return "";
  }

  function splitWords(typed, names) {
    const text = T.TIMES.sub("$1 x ", T.SPACED.sub("$1", wordsIn(typed.replaceAll("×", "x")).join(" ")));
    const words = [];
    for (const word of wordsIn(RATE_LIMIT.sub("interruption:$1$2", text).replace(/[<>]=?/g, " $& "))) {
      if (T.LIMITS.has(lower(words.at(-1) ?? ""))) words.push(word);
      else if (placeLabel(word)) {
        const listed = labelled(...atColon(word));
        words.push(...(listed.length ? listed : [word]));
      } else {
        const [first, ...others] = word.split(",");
        const label = others.length && labelOf([...words.slice(-T.LONGEST_NAME), first], names);
        words.push(...(label ? [first, ...labelled(label, others.join(","))] : [first, ...others].filter(Boolean)));
      }
    }
    return words;
  }

  /** The words with a cloud's name in place of its title, such as Hot Aisle or Latitude.sh. */
  function withCloudNames(words, names) {
    const isCloud = (word) => names.includes(lower(word).replace(/^not:/, ""));
    const named = [];
    for (const word of words) {
      const [, stem, domain] = /^([^.]*)\.?(.*)$/.exec(lower(word));
      if (named.length && isCloud(named.at(-1) + word)) named.push(named.pop() + word);
      else named.push((T.DOMAINS.includes(domain) && [stem + domain, stem].find(isCloud)) || word);
    }
    return named;
  }

  /** Takes a count that is written apart, and returns it as `8x`. */
  function takeCount(rest) {
    const [first, second] = [lower(rest[0]), lower(rest[1] ?? "")];
    const found = T.HOW_MANY.fullmatch(first === "x" ? second : first);
    if (!found) return null;
    const following = rest.slice(1, T.LONGEST_NAME + 1);
    if (first === "x" || ["x", "gpu", "gpus"].includes(second)) rest.splice(0, 2);
    else if (found[2] || following.some((_, at) => cardIn(following.slice(0, at + 1)))) rest.shift();
    else return null;
    return `${found[1]}x`;
  }

  /** Whether every word but a brand tells which card it is. */
  function eachCounts(words) {
    const without = (at) => JSON.stringify(cardIn(words.filter((_, index) => index !== at)));
    return words.every((word, at) => lower(word) === "rtx" || TABLES.names.BRANDS.has(lower(word)) || without(at) !== without(-1));
  }

  /** Takes a word and those that continue its name. */
  function takeName(rest) {
    let [best, taken] = [stated(rest[0]), 1];
    for (let end = 2; end <= Math.min(rest.length, T.LONGEST_NAME); end++) {
      const words = rest.slice(0, end);
      if (lower(words.at(-1)) === "x" && takeCount(rest.slice(end - 1))) break;
      if (locationOf(words.join(" ").slice(placeLabel(rest[0]).length))) taken = end;
      const card = words.slice(0, -1).join("").includes(":") ? null : cardIn(words);
      if (card && card.name !== best?.name && eachCounts(words)) [best, taken] = [card, end];
    }
    return rest.splice(0, taken).join(" ");
  }

  return { splitWords, withCloudNames, takeCount, takeName };
})();
