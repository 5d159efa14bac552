// The data, the state in the URL, and the words and elements that every section uses.

const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const MARKETS = ["on-demand", "spot"];
const STOCK = ["unknown", "available", "unavailable"];
const collator = new Intl.Collator("en", { numeric: true });

const clouds = new Map(data.clouds.map((cloud, index) => [cloud.name, { ...cloud, index }]));
const offers = [...clouds.values()].flatMap((cloud) => {
  const readAt = new Map(cloud.regions_read_at);
  const times = cloud.places.map(([region]) => Date.parse(readAt.get(region) ?? cloud.read_at));
  return cloud.rows.map(([machine, place, spot, stock, price]) => {
    const [instance, variant, model, form, count, cpu, memory] = cloud.machines[machine];
    const [region, zone] = cloud.places[place];
    return {
      cloud, instance, variant, model, form, count, cpu, memory, region, zone, price,
      market: MARKETS[spot],
      stock: STOCK[stock],
      unit: count ? Number((price / count).toFixed(6)) : null,
      slice: count > 0 && count < 1,
      readAt: times[place],
    };
  });
});

// The state is in the fragment, which works from a file and is never sent to a server.
const stateInUrl = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
let state = stateInUrl();
const get = (name) => state.get(name) ?? "";

function set(changes, { replace = false } = {}) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) state.set(name, value);
    else state.delete(name);
  }
  const url = new URL(location.href);
  url.hash = state.toString();
  show();
  if (url.href !== location.href) history[replace ? "replaceState" : "pushState"](null, "", url);
}

function visit(selector) {
  $(selector).focus({ preventScroll: true });
  $(selector).scrollIntoView();
}

/** Children that are strings become text, never markup. */
function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

function fillSelect(select, options) {
  select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
}

/** A shared link may name what this version no longer has. The control then still shows what is asked for. */
function choose(select, value) {
  if (![...select.options].some((option) => option.value === value)) select.add(new Option(value, value));
  select.value = value;
}

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
let palette = themed("--lines").split(/\s+/);
const colour = (cloud) => palette[cloud.index % palette.length];

function swatch(cloud, kind = "") {
  const node = el("span", { class: `swatch ${kind}` });
  node.style.color = colour(cloud);
  return node;
}

const tag = (kind, text) => el("span", { class: `tag ${kind}` }, text);
const number = (value) => value?.toLocaleString("en", { maximumFractionDigits: 1 }) ?? "–";
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const money = (price) => (price == null ? "–" : `$${price.toFixed(price < 0.01 ? 4 : price < 10 ? 3 : 2)}`);

function gpus(count) {
  if (!count) return "?";
  const whole = count < 1 && [2, 3, 4, 6, 7, 8, 12, 16, 24].find((n) => Math.abs(count * n - Math.round(count * n)) < 1e-3);
  return whole ? `${Math.round(count * whole)}/${whole}` : String(Number(count.toFixed(3)));
}

function span(seconds) {
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 2 * 86400 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

const ageOf = (time) => (Date.now() - time) / 1000;
/** Three missed collections, and never so little that a few minutes of caching count. */
const patience = (cloud) => Math.max(3 * cloud.every, 1800);

/** An age that `showAges` keeps current, and flags once it is over `limit` seconds. */
function age(time, limit = Infinity) {
  const moment = new Date(time).toISOString();
  return tellAge(el("time", { datetime: moment, title: moment, "data-limit": limit }));
}

function tellAge(node) {
  const seconds = ageOf(Date.parse(node.dateTime));
  node.textContent = seconds < 60 ? "just now" : `${span(seconds)} ago`;
  node.className = seconds > Number(node.dataset.limit) ? "tag warn" : "";
  return node;
}

const showAges = () => document.querySelectorAll("time").forEach(tellAge);
