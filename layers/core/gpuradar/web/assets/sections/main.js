// Draws each section when the part of the URL that it reads has changed.

const CHART_STATE = ["chart", "chart-cloud", "chart-market"];
const OFFERS_STATE = [...Object.keys(NO_FILTERS), "sort"];
const SECTIONS = [[showCheapest, ["models"]], [showOffers, OFFERS_STATE], [showDrops, []], [showHealth, []], [showChart, CHART_STATE]];
const drawn = new Map();

function show() {
  for (const [draw, names] of SECTIONS) {
    const now = JSON.stringify(names.map(get));
    if (drawn.get(draw) === now) continue;
    drawn.set(draw, now);
    draw();
  }
}

addEventListener("hashchange", () => {
  const linked = get("offer");
  state = stateInUrl();
  show();
  if (get("offer") && get("offer") !== linked) visit("#offers"); // a second link, opened in the same tab
});

for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault(); // the fragment holds the state
    visit(link.getAttribute("href"));
  });
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  palette = themed("--lines").split(/\s+/);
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
// A shared link opens at what it is about.
if (OFFERS_STATE.some(get)) visit("#offers");
else if (CHART_STATE.some(get)) visit("#history");
