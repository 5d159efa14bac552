// Countries, the EU and continents, as offers/places.py knows them.

/** The one spelling of a location, or undefined if the text is none. */
function locationOf(text) {
  const folded = lower(text.normalize("NFKD").replace(/\p{M}/gu, "")).replace(/^\s*the[\s_-]|[\s_.'-]/g, "");
  return TABLES.places.spellings.get(folded);
}

function locationTitle(place) {
  return TABLES.countries.get(place)?.[0] ?? place.replaceAll("-", " ").replace(/\b[a-z]/g, (letter) => letter.toUpperCase());
}

/** The locations that a country lies in, widest first. */
function locationsOf(country) {
  if (!country) return [];
  const [, continent, isInEu] = TABLES.countries.get(country);
  return [continent, isInEu && TABLES.places.EU, country].filter(Boolean);
}
