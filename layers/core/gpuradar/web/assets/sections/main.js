// Draws each section when the part of the URL that it reads has changed, and opens a link at what it is about.

/** By the section's id. Of the sections that a link names, it opens at the first. */
const SECTIONS = new Map([
  ["offer", [showOffer, ["offer", "days"]]],
  ["cost", [showCost, JOB_STATE]],
  ["history", [showChart, ["chart", "chart-cloud", "chart-market", "days"]]],
  ["offers", [showOffers, [...Object.keys(NO_FILTERS), "sort"]]],
  ["cheapest", [showCheapest, ["models", "card"]]],
  ["drops", [showDrops, []]],
  ["clouds", [showHealth, []]],
]);
const drawn = new Map();

function show() {
  for (const [draw, names] of SECTIONS.values()) {
    const now = JSON.stringify(names.map(getAll));
    if (drawn.get(draw) === now) continue;
    drawn.set(draw, now);
    draw();
  }
}

/** Goes to the section that the link's maker last used or, in a link that does not say, to one that differs from `before`. */
function arrive(before) {
  const isNew = (name) => String(before.getAll(name)) !== String(state.getAll(name));
  const named = (test) => [...SECTIONS].filter(([, [, names]]) => names.some((name) => get(name) && test(name))).map(([id]) => id);
  const id = [get("at"), ...named(isNew), ...named(Boolean)].find((each) => SECTIONS.has(each) && !$(`#${each}`).hidden);
  if (id) visit(id);
}

addEventListener("hashchange", () => {
  const before = state;
  [state, typingIn] = [stateInUrl(), null];
  show();
  arrive(before);
});

for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault(); // the fragment holds the state
    visit(link.hash.slice(1));
  });
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  palette = wordsIn(themed("--lines"));
  drawn.clear();
  show();
});

setInterval(() => {
  showHealth();
  showAges();
  if (!$("#cards").contains(document.activeElement)) showCheapest();
}, 60_000);

$("#version").textContent = data.version;
show();
arrive(new URLSearchParams());
