// The clouds and offers that the page holds.

const data = JSON.parse(document.querySelector("#data").textContent);
const MARKETS = ["on-demand", "spot"];
const STOCK = ["unknown", "available", "unavailable"];
const RESOLD = "resold:";
const PAGE_TIME = Date.parse(data.time);

const clouds = new Map(data.clouds.map((cloud, index) => [cloud.name, { ...cloud, index }]));
/** Three missed collections, and never so little that a few minutes of caching count. */
const patience = (cloud) => Math.max(3 * cloud.every, 1800);
/** Whether a reading was out of date already when the page was made. */
const wasStale = (cloud, readAt) => (PAGE_TIME - readAt) / 1000 > patience(cloud);

function offersOf(cloud) {
  const times = new Map(cloud.regions_read_at);
  const places = cloud.places.map(([region, zone, country, console, consoleRegion]) => {
    const checkedAt = times.get(region) ?? cloud.read_at;
    return { region, zone, country, console: cloud.consoles[console], consoleRegion, checkedAt, readAt: Date.parse(checkedAt) };
  });
  const machines = cloud.machines.map(([instance, variant, model, form, count, cpu, memory, gpu, gpuMemory, vendor, arch, disk], at) => {
    const [fabric, fabricSpeed, cardTflops, gpuLabel] = cloud.facts[at];
    return { instance, variant, model, form, count, cpu, memory, gpu, gpuMemory, vendor, arch, disk, fabric, fabricSpeed, cardTflops, gpuLabel };
  });
  return cloud.rows.map((row, number) => new Offer(cloud, machines[row[0]], places[row[1]], row, number));
}

/** It shares its machine and its place with other offers, which keeps 20,000 quick to make. */
class Offer {
  constructor(cloud, machine, place, row, number) {
    this.cloud = cloud;
    this.machine = machine;
    this.place = place;
    this.number = number;
    this.market = MARKETS[row[2]];
    this.stock = STOCK[row[3]];
    this.price = row[4];
    this.unit = machine.count ? Math.round((row[4] / machine.count) * 1e12) / 1e12 : null;
  }

  get slice() { return this.count > 0 && this.count < 1; }
  get resoldFrom() { return this.variant.startsWith(RESOLD) ? this.variant.slice(RESOLD.length) : null; }
  get soldOut() { return this.stock === "unavailable"; }
  get stale() { return wasStale(this.cloud, this.place.readAt); }
  /** 0 may be the best, as in offers/best.py, if its price is also current. The higher, the further it is from that. */
  get handicap() { return (this.stale ? 1 : 0) + (this.soldOut ? 2 : 0) + (this.machine.count >= 1 ? 0 : 4); }
  get identity() { return [this.cloud.name, this.instance, this.region, this.zone, this.market, this.variant]; }
  get key() { return keyOf(this.identity); }

  /** A copy with another market, stock and price. */
  as(market, stock, price) {
    return new Offer(this.cloud, this.machine, this.place, [0, 0, MARKETS.indexOf(market), STOCK.indexOf(stock), price], this.number);
  }
}

for (const [part, names] of Object.entries({
  machine: "instance variant model form count cpu memory gpu gpuMemory vendor arch disk fabric fabricSpeed",
  place: "region zone country readAt",
})) {
  for (const name of wordsIn(names)) Object.defineProperty(Offer.prototype, name, { get() { return this[part][name]; } });
}

/** As `Offer.key` writes it, which is how an alert's link names an offer. */
const keyOf = (parts) => parts.map((part) => part.replaceAll("%", "%25").replaceAll("|", "%7C")).join("|");

for (const cloud of clouds.values()) cloud.offers = offersOf(cloud);
const offers = [].concat(...[...clouds.values()].map((cloud) => cloud.offers));
const offersByModel = grouped(offers, (offer) => offer.machine.model);

function offerAt(key) {
  const [cloud, instance] = key.split("|");
  return clouds.get(cloud)?.offers.find((offer) => (offer.instance === instance || key.includes("%")) && offer.key === key);
}

/** The offers by price per GPU, after those that may be the best. */
function bestFirst(some) {
  const byUnit = (a, b) => a.unit - b.unit || a.price - b.price;
  return [...grouped(some, (offer) => offer.handicap)].sort(([a], [b]) => a - b).flatMap(([, group]) => group.sort(byUnit));
}

const variantNote = (variant) => (variant.startsWith(RESOLD) ? `resold from ${variant.slice(RESOLD.length)}` : variant);
