// What the catalog calls things, and what to say about a word that is none of them.

const fold = (word) => lower(word).replace(/[ _-]/g, "");
const quoted = (word) => `“${word.slice(0, 60)}”`;

let catalogNames;
/** The names on this page, by the name of their filter. */
function namesOf(filter) {
  const [machines, places] = ["machine", "place"].map((part) => () => unique(offers.map((offer) => offer[part])));
  const all = (things, name) => unique(things.map((thing) => thing[name]).filter(Boolean));
  catalogNames ??= {
    provider: unique([...TABLES.providers, ...clouds.keys()]),
    gpu_name: all(machines(), "gpu"),
    instance_name: all(machines(), "instance"),
    region: all(places(), "region"),
    zone: all(places(), "zone"),
  };
  return catalogNames[filter];
}

/** Whether one letter added, dropped or changed, or two swapped, makes one text of the other. */
function isSlip(a, b) {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const restAgrees = (ofA, ofB) => a.slice(at + ofA) === b.slice(at + ofB);
  return restAgrees(1, 1) || restAgrees(1, 0) || restAgrees(0, 1) || (a[at] === b[at + 1] && a[at + 1] === b[at] && restAgrees(2, 2));
}

function betterWord(word) {
  const plain = (text) => fold(text).replaceAll("o", "0");
  const filters = ["gpu_name", "provider", "region", "instance_name"];
  const known = [...filters.flatMap(namesOf), ...TABLES.words.KEYWORDS.keys(), ...TABLES.places.spellings.keys()];
  const slips = known.filter((each) => each.length > 2 && isSlip(plain(word), plain(each)));
  const letters = (text) => [...plain(text)].sort().join("");
  const holding = (filter, label) => namesOf(filter).some((name) => lower(name).includes(lower(word))) && `${label}:*${word}*`;
  return slips.find((each) => letters(each) === letters(word)) || holding("instance_name", "instance") || slips[0] || holding("region", "region");
}

function unknownWord(word) {
  const card = stated(atColon(word)[0].replace(/[ _-]\d+ ?gi?b?$/i, ""));
  const sizes = card ? TABLES.models.get(card.name)[1] : [];
  if (sizes.length) return new WordError(`No ${card.name} is a ${quoted(word)}: it comes with ${sizes.join(" or ")} GB.`);
  if (TABLES.words.RANGE.fullmatch(word.replace(/^\$/, ""))) {
    return new WordError(`${quoted(word)} could be a count, a size or a price. Write 8x, 80GB or under 2.50.`);
  }
  const better = betterWord(word);
  const examples = better ? "" : ` Try words such as: ${TABLES.words.EXAMPLES}.`;
  return new WordError(`${quoted(word)} is no known GPU, cloud, place or filter.${examples}`, better && [word, better]);
}
