// Python's own tables and patterns, from web/tables.py.

/** A regular expression, with the methods of Python's. */
class Pattern {
  constructor(source, flags = "") {
    Object.assign(this, { source, flags });
  }
  fullmatch(text) { return (this.whole ??= new RegExp(`^(?:${this.source})$`, this.flags)).exec(text); }
  match(text) { return (this.start ??= new RegExp(`^(?:${this.source})`, this.flags)).exec(text); }
  all(text) { return [...text.matchAll(this.everywhere)]; }
  sub(replacement, text) { return text.replace(this.everywhere, replacement); }
  get everywhere() { return (this.anywhere ??= new RegExp(this.source, `g${this.flags}`)); }
}

function revived(value) {
  if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
  if (value.pattern) return new Pattern(value.pattern, value.flags);
  return value.entries ? new Map(value.entries) : Object.fromEntries(Object.entries(value).map(([name, each]) => [name, revived(each)]));
}

const TABLES = revived(PLAIN_TABLES);

/** What was typed is not understood. The message is for whoever typed it, and `fix` is a word and a better one. */
class WordError extends Error {
  constructor(message, fix) {
    super(message);
    this.fix = fix;
  }
}

/** The result of `read`, or `{ error }` if it does not understand what was typed. */
function attempt(read) {
  try {
    return read();
  } catch (error) {
    if (error instanceof WordError) return { error };
    throw error;
  }
}

const lower = (text) => text.toLowerCase();
const wordsIn = (text) => text.split(/\s+/).filter(Boolean);
const unique = (values) => [...new Set(values)];

/** The text before and after the first colon. */
function atColon(text) {
  const [before, ...after] = text.split(":");
  return [before, after.join(":")];
}

/** The items by `key`, in the order in which they come. */
function grouped(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = key(item);
    if (groups.has(name)) groups.get(name).push(item);
    else groups.set(name, [item]);
  }
  return groups;
}

/** Compares lists as Python compares tuples. */
function inOrder(a, b) {
  const at = a.findIndex((value, index) => value !== b[index]);
  return at < 0 ? 0 : a[at] < b[at] ? -1 : 1;
}

/** A sorted copy. `key` gives a list for each item. */
const sortedBy = (items, key) => items.map((item) => [key(item), item]).sort(([a], [b]) => inOrder(a, b)).map(([, item]) => item);
