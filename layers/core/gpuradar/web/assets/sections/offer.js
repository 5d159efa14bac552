// One offer's own view, which alerts link to.

const offerChart = new Plot($("#offer-chart"));

function rank(offer) {
  const rivals = bestFirst(offersByModel.get(offer.model).filter((each) => each.market === offer.market && !each.handicap));
  const kind = `${offer.model} ${offer.market}`;
  const why = offer.soldOut ? "it is sold out" : offer.stale ? "its price is stale" : "it has no whole card";
  const place = 1 + rivals.filter((each) => each.unit < offer.unit).length;
  const [best] = rivals;
  const cheapest = best && (offer.handicap || place > 1) && el("small", {}, " The cheapest: ",
    offerLink(best.key, `${money(best.unit)} on ${best.cloud.title} in ${placeOf(best)}`, { page: "" }), best.resoldFrom && `, ${variantNote(best.variant)}`);
  return [offer.handicap ? `None, since ${why}.` : `${number(place)} of ${counted(rivals.length, `${kind} offer`)}, by price per GPU`, cheapest];
}

function interruptions(offer) {
  const found = bandOf(offer);
  return found ? withNote(found.band, `${offer.cloud.title}'s own band, as of ${found.asOf.slice(0, 10)}. Two clouds' bands do not compare.`) : ["Not known"];
}

function facts(offer) {
  const other = offer.cloud.offers.find((each) => each.machine === offer.machine && each.region === offer.region && each.market !== offer.market
    && (each.zone === offer.zone || !each.zone));
  const [currency, nativePrice] = offer.cloud.native[offer.number] ?? [];
  const host = [offer.cpu && `${number(offer.cpu)} vCPUs`, offer.memory && `${number(offer.memory)} GiB RAM`, offer.arch].filter(Boolean).join(", ");
  const job = () => go({ job: `${Math.ceil(offer.count)} gpus provider:${offer.cloud.name} instance:${anySpaces(offer.instance)} region:${anySpaces(offer.region)}`, for: get("for") || "1mo", at: "cost" });
  return [
    ["Price", [el("strong", {}, `${money(offer.price)} an hour`), offer.unit && `, ${money(offer.unit)} per GPU`, currency && el("small", {}, ` Billed as ${currency} ${nativePrice}`)]],
    ["Rank", rank(offer)],
    other && [other.market === "spot" ? "As spot" : "On demand", [offerLink(other.key, `${money(other.price)} an hour`, { page: "" })]],
    offer.resoldFrom && ["Run by", withNote(offer.resoldFrom, `${offer.cloud.title} only sells it.`)],
    ["Stock", [stockTag(offer.stock)]],
    offer.market === "spot" && ["Interrupted", interruptions(offer)],
    ["Network", [network(offer) ?? "No fabric is known"]],
    host && ["Machine", [host]],
    ["Place", [[placeOf(offer), offer.country && locationTitle(offer.country)].filter(Boolean).join(", ")]],
    ["Checked", withNote(age(offer.readAt, patience(offer.cloud)), trouble(offer.cloud))],
    offer.count >= 1 && ["A job", [action("Price a job on this machine", job)]],
  ].filter(Boolean).flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, ...value)]);
}

/** A name as a pattern that is one word. */
const anySpaces = (name) => name.replace(/[\s,<>[]/g, "?");

function showOfferHistory(offer) {
  const until = knownUntil(offer.cloud, offer.readAt);
  const changes = inRange(pointsOf(offer.cloud.trails[offer.number]).map(([time, price]) => [time, price && price / (offer.count || 1)]));
  const points = changes.length ? changes : [[until, offer.unit ?? offer.price]];
  // The last price holds until it was last read, and for long enough to be seen.
  const [last, price] = points.at(-1);
  const end = Math.max(until, last + Math.max(60, (last - points[0][0]) / 50));
  const drawnPoints = [...points, [end, price]];
  const tell = (at) => {
    const [time, then] = points[Math.min(at, points.length - 1)];
    fill("#offer-point", `${then ? money(then) : "Not listed"} from ${dayName(time)}, ${clockTime(time)} UTC.`);
  };
  fill("#offer-chart-title", `Its price per ${offer.count ? "GPU-hour" : "hour"}`);
  choose($("#offer .days"), String(rangeDays()));
  offerChart.draw(drawnPoints.map(([time]) => time), [{ cloud: offer.cloud, market: offer.market, prices: drawnPoints.map(([, each]) => each) }], tell, { steps: true });
  const [[since, base], found] = [points[0], standing(points, until)];
  fill("#offer-standing", found.low === found.high
    ? `The price has not changed since ${dayName(since)}.`
    : `${change(base, price)} from ${money(base)} on ${dayName(since)}. Low ${money(found.low)}, high ${money(found.high)}. ${standingWords(found)}`);
}

function showTerms(offer) {
  const terms = termsOf(offer).filter(({ plan }) => plan !== TABLES.sustained.PLAN);
  const columns = [
    { name: "purchase", title: "Purchase", cell: (term) => [termTitle(term)] },
    { name: "total", title: "$/hour", number: true, cell: (term) => [money(term.hourly)] },
    { name: "unit", title: "$/GPU-hour", number: true, cell: (term) => [money(offer.count ? term.hourly.over(offer.count) : null)] },
    { name: "upfront", title: "Upfront", number: true, cell: (term) => [money(term.upfront.exceeds(0) ? term.upfront : null)] },
  ];
  $("#terms").hidden = !terms.length;
  fill("#terms thead", headRow(columns));
  fill("#terms tbody", ...sortedBy(terms, (term) => [term.hours, term.hourly.number]).map((term) => bodyRow(columns, term)));
  fill("#terms-note", terms.length
    ? `List prices of ${terms.map((term) => term.asOf).sort()[0].slice(0, 10)}, with any upfront payment spread over the hours. A commitment is owed whether it is used or not.`
    : "No reserved or committed price is known for this machine here.");
}

function showMissingOffer() {
  const [cloud, instance, region, zone, market] = get("offer").split("|").map((part) => part.replaceAll("%7C", "|").replaceAll("%25", "%"));
  const named = [clouds.get(cloud)?.title ?? cloud, instance, zone || region, market].filter(Boolean).join(", ");
  const model = clouds.get(cloud)?.offers.find((each) => each.instance === instance)?.model;
  fill("#offer-title", "Offer not listed");
  fill("#offer-place", named);
  fill("#offer-missing", ["This page does not list the offer that the link names. It has been withdrawn, or is newer than the page.", ...unreadClouds({ provider: [cloud] }), ""].join(" "),
    action(model ? `All ${model} offers` : "All offers", () => go({ ...NO_FILTERS, model, at: "offers" })));
}

function showOffer() {
  const offer = offerAt(get("offer"));
  const url = offer && launchUrl(offer);
  $("#offer").hidden = !get("offer");
  $("#offer-body").hidden = !offer;
  $("#offer-missing").hidden = Boolean(offer);
  $("#launch").hidden = !url;
  if (!offer) {
    offerChart.clear();
    return showMissingOffer();
  }
  fill("#offer-title", `${hardware(offer)}, ${offer.market}`);
  fill("#offer-place", `${offer.cloud.title} · `, wrapping(`${offer.instance} ${variantNote(offer.variant)}`.trim()), ` · ${placeOf(offer)}`);
  if (url) Object.assign($("#launch"), { href: url, textContent: `Launch on ${offer.cloud.title} ↗` });
  fill("#facts", ...facts(offer));
  showOfferHistory(offer);
  showTerms(offer);
}

$("#close").addEventListener("click", () => go({ offer: "", at: "offers" }));
