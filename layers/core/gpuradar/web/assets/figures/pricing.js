// The ways to buy a job's machines, at list prices: terms/pricing.py and catalog/cost/estimate.py, without an account.

const { optionsFor, breakEven } = (() => {
  const { MONTH_HOURS } = TABLES.term;
  const { PLAN, RATES } = TABLES.sustained;
  const { CALENDAR, CALENDAR_MACHINES } = TABLES.job;
  const OF_AN_OPTION = /^(availability|(min|max)_price)/; // these filters hold for an option's own price and stock

  const usedHours = ({ hours, perDay }) => hours.times(perDay).over(24).atLeast(hours.atMost(perDay));

  /** The hours at list price that one month's use comes to under GCP's sustained use. */
  function billed(used) {
    const quarter = Fraction.of(MONTH_HOURS).over(RATES.length);
    return RATES.reduce((sum, rate, at) => sum.plus(used.less(quarter.times(at)).atMost(quarter).times(rate)), Fraction.of(0));
  }

  /** One machine's cost without any plan. */
  function byTheHour(job, price, isSustained) {
    const used = usedHours(job);
    if (!isSustained) return used.times(price);
    const [months, share] = [job.hours.over(MONTH_HOURS).floor(), used.over(job.hours)];
    return billed(share.times(MONTH_HOURS)).times(months).plus(billed(job.hours.less(months * MONTH_HOURS).times(share))).times(price);
  }

  function fits(job, term, machines) {
    const isStoppedDaily = term.purchase === "flex-start" && Fraction.of(24).exceeds(job.perDay);
    return !(term.most && (isStoppedDaily ? job.perDay : job.hours).exceeds(term.most)) && !(term.plan === CALENDAR && machines > CALENDAR_MACHINES);
  }

  function paidHours(job, term) {
    const step = term.hours || (term.purchase === "capacity-block" ? 24 : 0);
    return step ? Fraction.of(Math.max(job.hours.over(step).ceil() * step, term.hours ? 0 : term.least ?? 0)) : usedHours(job);
  }

  /** By the hour, and under each term whose limits the job fits. An offer with a price of 0 is not sold by the hour. */
  function optionsOf(job, offer) {
    const machines = Math.ceil(job.gpus / offer.count);
    const terms = offer.market === "spot" ? [] : termsOf(offer);
    const isSustained = terms.some((term) => term.plan === PLAN);
    const option = (term, hours, each) => ({
      offer, term, machines, hours, isSustained,
      hourly: each.over(hours),
      total: Number(each.times(machines).rounded(2)),
      upfront: term.upfront ? Number(term.upfront.times(machines * (term.hours ? hours.over(term.hours).ceil() : 1)).rounded(2)) : 0,
      spare: machines * offer.count - job.gpus,
      stock: ["capacity-block", "flex-start"].includes(term.purchase) ? "unknown" : offer.stock,
    });
    const planned = terms.filter((term) => term.plan !== PLAN && fits(job, term, machines))
      .map((term) => option(term, paidHours(job, term), paidHours(job, term).times(term.hourly)));
    if (!offer.price) return planned;
    const hourly = { purchase: offer.market, plan: isSustained ? PLAN : "", hours: 0 };
    return [option(hourly, usedHours(job), byTheHour(job, offer.price, isSustained)), ...planned];
  }

  /** The offers, and one with no price for each machine that has terms and is not sold on demand. */
  function withStandIns({ spot, ...filters }) {
    const found = passing(offers, filters);
    const where = (o) => JSON.stringify([o.cloud.name, o.instance, o.region, o.variant]);
    const onDemand = found.filter((o) => o.market !== "spot");
    const withTerms = found.filter((o) => o.cloud.side.terms);
    const sold = new Set(withTerms.filter((o) => o.market !== "spot").map(where));
    const standIns = withTerms.filter((o) => !sold.has(where(o)) && termsOf(o).length).map((o) => o.as("on-demand", "unknown", 0));
    return [...(spot === false ? onDemand : found), ...standIns];
  }

  /** Every option, lowest total first. */
  function optionsFor(job) {
    const split = (isOwn) => Object.fromEntries(Object.entries(job.filters).filter(([name]) => OF_AN_OPTION.test(name) === isOwn));
    const [given, own] = [split(false), split(true)];
    const listed = given.spot || given.max_interruption ? passing(offers, given) : withStandIns(given);
    const isWanted = ({ term }) => !job.ways.length || job.ways.includes(term.purchase);
    const options = listed.filter((o) => o.count >= 1 && Number.isInteger(o.count)).flatMap((offer) => optionsOf(job, offer)).filter(isWanted);
    const tieBreak = ({ stock, offer, term, upfront }) =>
      [stock === "unavailable", stock !== "available", ...offer.identity, term.purchase, term.hours, term.plan, upfront];
    return (Object.keys(own).length ? passingAsBought(options, own) : options).sort((a, b) => a.total - b.total || inOrder(tieBreak(a), tieBreak(b)));
  }

  function passingAsBought(options, filters) {
    const bought = new Map(options.map((option) => [option.offer.as(option.offer.market, option.stock, option.hourly.number), option]));
    return passing([...bought.keys()], filters).map((offer) => bought.get(offer));
  }

  /** The share of its hours above which a commitment beats on-demand, 0 if it never does, or null if it is none. */
  function breakEven({ offer, term, hours, hourly, isSustained }) {
    if (!offer.price || !(term.hours || term.purchase === "capacity-block")) return null;
    const wins = (use) => byTheHour({ hours, perDay: Fraction.of(use * 24) }, offer.price, isSustained).exceeds(hourly.times(hours));
    if (!wins(1)) return 0;
    if (!isSustained) return hourly.over(offer.price).number;
    let [low, high] = [0, 1];
    while (high - low > 1e-7) [low, high] = wins((low + high) / 2) ? [low, (low + high) / 2] : [(low + high) / 2, high];
    return high;
  }

  return { optionsFor, breakEven };
})();
