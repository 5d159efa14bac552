// What a search leaves out or takes in unseen, as the commands' notes say: catalog/search.py and region_notes.py.

const unseenBy = (() => {
  const NAMED = 3;
  const isPattern = (word) => /[*?[]/.test(word);
  const isEuropean = (pattern) => /^eu[-*]/i.test(pattern);

  function unplaced(found) {
    const some = found.filter((offer) => !offer.country);
    const regions = unique(some.map((offer) => `${offer.cloud.title} ${offer.region}`)).sort();
    return some.length && `The place leaves out ${counted(some.length, "offer")} of unknown place (${firstFew(regions, NAMED)}).`;
  }

  function unbanded(found) {
    const some = found.filter((offer) => offer.market === "spot" && !bandOf(offer));
    const titles = unique(some.map((offer) => offer.cloud.title));
    return some.length && `The limit on interruptions leaves out ${counted(some.length, "spot offer")} of unknown band (${firstFew(titles, NAMED)}).`;
  }

  /** Clouds with other names for the countries that the patterns mean, as `us-*` misses Azure's eastus. */
  function missedClouds(found, given, patterns) {
    const known = [...TABLES.regions].map(([region, countries]) => ({ region, countries }));
    const meant = unique(passing(known, { region: patterns }).flatMap(({ countries }) => countries));
    const reached = new Set(passing(found, { region: given }).map((offer) => offer.cloud));
    const missed = unique(found.filter((offer) => !reached.has(offer.cloud) && meant.includes(offer.country)).map((offer) => offer.cloud.title));
    const places = (meant.length > NAMED ? unique(meant.map((country) => locationsOf(country)[0])) : meant.map(lower)).sort();
    return missed.length && `${patterns.join(" or ")} leaves out ${missed.join(", ")}. The place ${places.join(" or ")} covers every cloud.`;
  }

  function outsideTheEu(found, patterns) {
    const countries = unique(passing(found, { region: patterns }).map((offer) => offer.country));
    const names = countries.filter((country) => country && !locationsOf(country).includes(TABLES.places.EU)).map(locationTitle).sort();
    return names.length && `${patterns.join(" or ")} takes in ${names.join(", ")}, outside the EU. The place eu is its member states.`;
  }

  /** Sentences, for sets of filters that must all hold. */
  return (...sets) => {
    const asked = (name) => sets.find((filters) => filters[name])?.[name];
    const without = (name) => sets.reduce((left, { [name]: _, ...others }) => passing(left, others), offers);
    const patterns = asked("region")?.filter(isPattern) ?? [];
    return [
      asked("location") && unplaced(without("location")),
      asked("max_interruption") && unbanded(without("max_interruption")),
      patterns.length && missedClouds(without("region"), asked("region"), patterns),
      patterns.some(isEuropean) && outsideTheEu(without("region"), patterns.filter(isEuropean)),
    ].filter(Boolean);
  };
})();
