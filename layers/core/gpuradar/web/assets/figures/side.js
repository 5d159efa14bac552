// An offer's terms and its band of interruptions, from web/side_rows.py.

/** A cloud's rows of one kind, by what comes before their last value. They are indexed when they are first needed. */
function sideRow(cloud, kind, ...names) {
  const side = cloud.side[kind];
  if (!side) return undefined;
  side.index ??= new Map(side.rows.map((row) => [JSON.stringify(row.slice(0, -1)), row.at(-1)]));
  return side.index.get(JSON.stringify(names));
}

const sideDate = (side, region, purchase) => side.carried.find(([part]) => part === `${region} ${purchase}`)?.[1] ?? side.as_of;

function bandOf({ cloud, instance, region, market }) {
  const band = market === "spot" && sideRow(cloud, "interruptions", instance, region);
  return band ? { band, asOf: sideDate(cloud.side.interruptions, region, "spot") } : null;
}

/** The terms of an offer's machine in its region, whatever the offer's market. */
function termsOf({ cloud, instance, region, variant }) {
  return wordsIn(sideRow(cloud, "terms", instance, region, variant) ?? "").map((text) => {
    const [at, hourly, upfront] = text.split(":");
    const [purchase, plan, hours, least, most] = cloud.side.terms.plans[at];
    const asOf = sideDate(cloud.side.terms, region, purchase);
    return { purchase, plan, hours, least, most, asOf, hourly: Fraction.of(hourly), upfront: Fraction.of(upfront) };
  });
}

const termTitle = ({ purchase, hours, plan }) => [purchase, hours && lengthOf(hours), plan].filter(Boolean).join(" ");
