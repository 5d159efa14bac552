// A price over time, from web/trails.py. Points are [seconds, price], and each price holds until the next point.

const RANGES = ["7", "30", "90"];
const rangeDays = () => Number(RANGES.includes(get("days")) ? get("days") : RANGES[1]);

const pointsOf = (trail = "") => wordsIn(trail).map((point) => point.split(":").map((text) => (text ? Number(text) : null)));
const priceAt = (points, time) => points.findLast(([from]) => from <= time)?.[1] ?? null;
/** The end of what is known of a price: the page's time, or the last reading if that is stale. */
const knownUntil = (cloud, readAt) => (wasStale(cloud, readAt) ? readAt : PAGE_TIME) / 1000;

/** The points of the chosen range of days. The first has the price that was in force as it began. */
function inRange(points) {
  const since = PAGE_TIME / 1000 - rangeDays() * DAY;
  const all = [[since, priceAt(points, since)], ...points.filter(([time]) => time > since)];
  const first = all.findIndex(([, price]) => price);
  return first < 0 ? [] : all.slice(first);
}

/** The low, the high, the last price, and the share of the time that was spent below that, as in catalog/history.py. */
function standing(points, until) {
  const spans = points.map(([time, price], at) => ({ price, seconds: Math.max(0, (points[at + 1]?.[0] ?? until) - time) })).filter(({ price }) => price);
  const total = (some) => some.reduce((sum, { seconds }) => sum + seconds, 0);
  const prices = unique(spans.map(({ price }) => price));
  const now = points.at(-1)?.[1];
  const cheaperShare = now && total(spans) ? total(spans.filter(({ price }) => price < now)) / total(spans) : null;
  return { now, low: Math.min(...prices), high: Math.max(...prices), cheaperShare };
}

/** In the words of `gpuradar history`. */
function standingWords({ now, low, high, cheaperShare }) {
  if (low === high) return "The price has not changed.";
  const above = now === low ? "at its low" : `${percent(now / low - 1)} above the low`;
  const below = now === high ? "at its high" : `${percent(1 - now / high)} below the high`;
  return `The price is ${above} and ${below}.${cheaperShare ? ` It was lower ${percent(cheaperShare)} of the time.` : ""}`;
}

/** The lowest of several prices at each moment. */
function lowestOf(trails) {
  const changes = trails.flatMap((points, line) => points.map(([time, price]) => ({ time, price, line }))).sort((a, b) => a.time - b.time);
  const prices = [];
  return [...grouped(changes, ({ time }) => time)].map(([time, together]) => {
    for (const { line, price } of together) prices[line] = price;
    return [time, prices.some(Boolean) ? Math.min(...prices.filter(Boolean)) : null];
  });
}
