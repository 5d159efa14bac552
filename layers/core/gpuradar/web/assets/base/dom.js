// The elements that every section uses.

const $ = (selector) => document.querySelector(selector);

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

const fill = (selector, ...children) => $(selector).replaceChildren(...children.filter(Boolean));
const action = (text, click, attributes = {}) => el("button", { type: "button", class: "link", click, ...attributes }, text);
const tag = (kind, text) => el("span", { class: `tag ${kind}` }, text);
const withNote = (text, note) => [text, note && " ", note && el("small", {}, note)];

/** A link to an offer's own view. It is a real one, so it can be copied or opened in another tab. */
function offerLink(key, text, changes = {}) {
  function click(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({ ...changes, offer: key, "rivals-page": "", at: "offer" });
  }
  return el("a", { class: "link", href: `#${new URLSearchParams({ offer: key })}`, click }, text);
}

/** A name that wraps only after its own separators. */
const wrapping = (name) => el("span", {}, ...name.split(/(?<=_)/).flatMap((part) => [part, el("wbr", {})]));

function stockTag(stock) {
  if (stock === "unknown") return el("span", { class: "muted" }, STOCK_WORDS.unknown);
  return tag(stock === "available" ? "good" : "bad", STOCK_WORDS[stock]);
}

/** A table's rows. A column has a `name`, a `title`, a `cell` that gives a row's children, and may be a `number`. */
const classOf = (column) => (column.number ? `${column.name} number` : column.name);
const headRow = (columns) => el("tr", {}, ...columns.map((c) => el("th", { scope: "col", class: classOf(c) }, c.title)));
const bodyRow = (columns, item) =>
  el("tr", {}, ...columns.map((c) => el("td", { class: classOf(c), "data-title": c.title }, ...c.cell(item))));

function fillSelect(select, options) {
  select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
}

/** A shared link may name what this version no longer has. The control then still shows what is asked for. */
function choose(field, value) {
  if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value, value));
  if (field.value !== value) field.value = value;
}

/** Says why the words in a field are not understood, and offers a better word if there is one. */
function complaint({ message, fix }, name, at) {
  const mend = () => go({ [name]: get(name).split(/([\s,]+)/).map((word) => (word === fix[0] ? fix[1] : word)).join(""), at });
  return el("span", { class: "complaint" }, message, fix && " Did you mean ", fix && action(fix[1], mend), fix && "?");
}

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
let palette = wordsIn(themed("--lines"));
const colour = (cloud) => palette[cloud.index % palette.length];

function swatch(cloud, kind = "") {
  const node = el("span", { class: `swatch ${kind}` });
  node.style.color = colour(cloud);
  return node;
}

const ageOf = (time) => (Date.now() - time) / 1000;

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

let collator;
/** Orders names with their numbers as numbers. The collator is slow to make, and the first view does without it. */
const byName = (a, b) => (collator ??= new Intl.Collator("en", { numeric: true })).compare(a, b);
