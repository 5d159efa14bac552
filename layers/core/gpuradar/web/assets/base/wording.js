// How money, counts, times and hardware are written. Where wording.py has the same name, it has the same result.

const DAY = 86400;
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const STOCK_WORDS = { available: "in stock", unknown: "unknown", unavailable: "sold out" };

const withCommas = (text) => text.replace(/^\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
const number = (value) => (value == null ? "–" : withCommas(String(Number(value.toFixed(1)))));
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
/** A float without the noise that dividing leaves in its last digits. */
const exactly = (value) => Fraction.of(value instanceof Fraction ? value : value.toPrecision(15));

/** To four significant digits, and at least to the cent. */
function money(amount) {
  if (amount == null) return "–";
  const exact = exactly(amount);
  const [whole, part = ""] = exact.rounded(Math.max(2, 3 - Number(exact.number.toExponential().split("e")[1]))).split(".");
  return `$${withCommas(whole)}.${part.padEnd(2, "0")}`;
}

function percent(share) {
  const value = exactly(share * 100);
  if (share > 0 && share < 0.0005) return "<0.1%";
  return `${value.rounded(value.number >= 10 && value.number < 99 ? 0 : 1)}%`;
}

const change = (from, to) => `${to > from ? "+" : to < from ? "−" : ""}${percent(Math.abs(to - from) / from)}`;

function gpus(count) {
  if (!count) return "?";
  const whole = count < 1 && [2, 3, 4, 6, 7, 8, 12, 16, 24].find((n) => Math.abs(count * n - Math.round(count * n)) < 1e-3);
  return whole ? `${Math.round(count * whole)}/${whole}` : String(Number(count.toFixed(3)));
}

function span(seconds) {
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 2 * DAY ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / DAY)} days`;
}

/** Hours in the largest unit that divides them: 1y, 3w, 36h. */
function lengthOf(hours) {
  const [unit, size] = [...TABLES.option.UNITS].find(([, each]) => hours % each === 0) ?? ["h", 1];
  return `${Number((hours / size).toFixed(2))}${unit}`;
}

function dayName(seconds) {
  const date = new Date(seconds * 1000);
  return `${MONTHS[date.getUTCMonth()]} ${date.getUTCDate()}`;
}

const clockTime = (seconds) => new Date(seconds * 1000).toISOString().slice(11, 16);
const hardware = (o) => [`${gpus(o.count)} ×`, o.model, o.form].filter(Boolean).join(" ");
const network = (o) => (o.fabricSpeed ? `${o.fabric} ${number(o.fabricSpeed)} Gbit/s` : o.fabric);
const placeOf = (o) => (!o.zone ? o.region : o.zone.startsWith(o.region) ? o.zone : `${o.region} (${o.zone})`);
const firstFew = (names, most) => names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
