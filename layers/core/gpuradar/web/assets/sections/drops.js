// The drops of recent alerts, each with its offer's price now.

const dropPlace = (o) => `${o.region} ${o.zone}`.trim();

function droppedOffer({ provider, instance, variant, market, place }) {
  return clouds.get(provider).offers.find((o) => o.machine.instance === instance && o.variant === variant && o.market === market && dropPlace(o) === place);
}

/** What has become of a drop. It is green only while its price can still be had. */
function fate(drop, offer) {
  if (!offer) return ["past", "no longer listed"];
  if (offer.soldOut) return ["past", "sold out"];
  if (offer.price > drop.price) return ["past", offer.price < drop.old_price ? "partly back up" : "back up"];
  return offer.stale ? ["past", "stale"] : ["good", change(drop.old_price, offer.price)];
}

function dropItem(drop) {
  const offer = droppedOffer(drop);
  const [region, zone = ""] = drop.place.split(" ");
  const key = offer?.key ?? keyOf([drop.provider, drop.instance, region, zone, drop.market, drop.variant]);
  const each = (price) => money(price / (drop.count || 1));
  const title = `${gpus(drop.count)} × ${drop.model} ${drop.market}${drop.best ? ", best price" : ""}`;
  return el("li", {},
    el("p", {}, offerLink(key, title, NO_FILTERS), tag(...fate(drop, offer))),
    el("p", {}, `${each(drop.old_price)} → ${each(drop.price)} per ${drop.count ? "GPU-hour" : "hour"}, `, age(drop.at)),
    offer && el("p", {}, `Now ${each(offer.price)}`),
    el("small", {}, `${clouds.get(drop.provider).title} · `, wrapping(`${drop.instance} ${variantNote(drop.variant)}`), ` · ${drop.place}`));
}

function showDrops() {
  fill("#drops-note", !data.drops
    ? "Alerts are not part of the catalog that this page was made from."
    : data.drops.length ? "From the alerts sent in the last 30 days." : "No price drop was alerted in the last 30 days.");
  fill("#drops ul", ...(data.drops ?? []).map(dropItem));
}
