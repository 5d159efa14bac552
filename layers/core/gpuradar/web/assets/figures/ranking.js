// Which of a job's options a short table shows, and in what order, as in terms/ranking.py.

const shortlist = (() => {
  const isSoldOut = ({ stock }) => stock === "unavailable";
  const isJoined = ({ machines, offer }) => machines === 1 || Boolean(offer.fabric);
  /** By total, with machines that no fabric joins after the others, and what is sold out last. */
  const forATable = (options) => sortedBy(options, (option) => [isSoldOut(option), !isJoined(option)]);

  const purchase = ({ term }) => term.purchase;
  const way = ({ term }) => `${term.purchase} ${term.hours}`;
  const cloud = ({ offer }) => offer.cloud.name;
  const instance = ({ offer }) => offer.instance;
  const isPrepaid = ({ upfront }) => upfront > 0;
  /** What the same option in another place shares with it. */
  const KIND = [cloud, instance, ({ offer }) => offer.variant, way, ({ term }) => term.plan, isPrepaid];
  const groupedBy = (options, parts) => [...grouped(options, (option) => parts.map((part) => part(option)).join("\0")).values()];
  const firstOfEach = (options, ...parts) => groupedBy(options, parts).map(([first]) => first);

  /** The options that are worth a row, the most telling first. */
  function worthShowing(options, ranked) {
    const forSale = ranked.filter((option) => !isSoldOut(option));
    const dearest = forSale.reduce((most, { term, total }) => (term.hours ? most : Math.max(most, total)), 0) || Infinity;
    const onDemand = new Map(ranked.filter((option) => purchase(option) === "on-demand").map(({ offer, total }) => [offer, total]));
    /** Less the commitments that cost over so many times as much as paying by the hour. */
    const within = (times, some) => some.filter(({ term, total, offer }) => !term.hours || total <= times * (onDemand.get(offer) ?? dearest));
    const sound = within(1, forSale);
    return [
      firstOfEach(ranked, purchase),
      options.find((option) => !isSoldOut(option)) ?? [],
      firstOfEach(sound, way),
      firstOfEach(sound.filter(({ stock }) => stock === "available"), purchase, cloud),
      firstOfEach(sound, purchase, cloud),
      firstOfEach(sound.filter(({ offer }) => bandOf(offer)?.band === "<5%"), cloud),
      firstOfEach(sound, way, isPrepaid),
      firstOfEach(sound, way, cloud, instance),
      firstOfEach(within(2, ranked), way),
      firstOfEach(within(1, ranked), ...KIND),
    ].flat();
  }

  /**
   * At most so many of the options, which come lowest total first. With `fill`, every kind and then every place makes up
   * the number. The first of a kind counts in `others` its places that are not shown.
   */
  return (options, rows, fill) => {
    const ranked = forATable(options);
    const kinds = groupedBy(ranked, KIND);
    const rest = fill || ranked.length <= rows ? [...kinds.map(([first]) => first), ...ranked] : [];
    const chosen = new Set(unique([...worthShowing(options, ranked), ...rest]).slice(0, rows));
    const others = new Map(kinds.map((kind) => [kind.find((option) => chosen.has(option)), kind.filter((option) => !chosen.has(option)).length]));
    return ranked.filter((option) => chosen.has(option)).map((option) => ({ ...option, others: others.get(option) }));
  };
})();
