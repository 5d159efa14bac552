// How far the page and each cloud can be trusted at this moment.

const REGIONS_NAMED = 3;
/** For the kinds of pipeline/publish/causes.py. */
const CAUSES = new Map(Object.entries({
  "no-credentials": "no key is set",
  "no-exchange-rate": "no exchange rate is known for its currency",
  refused: "the key or access was refused",
  "rate-limited": "there were too many requests",
  "not-found": "its API was not found",
  "server-error": "its API had a server error",
  rejected: "its API rejected the request",
  unreachable: "it could not be reached",
  timeout: "it did not answer in time",
  empty: "its reply held no offers",
  "bad-reply": "its reply could not be read",
}));

function health(cloud) {
  if (!cloud.read_at) return ["bad", "No data"];
  if (cloud.failures) return ["bad", "Failing"];
  if (ageOf(Date.parse(cloud.read_at)) > patience(cloud)) return ["warn", "Stale"];
  return cloud.failing_regions.length ? ["warn", "Partial"] : ["good", "Healthy"];
}

function trouble({ failures, failing_regions: regions, cause }) {
  const why = CAUSES.has(cause) ? `: ${CAUSES.get(cause)}` : "";
  if (failures) return `${failures > 1 ? `The last ${failures} checks` : "The last check"} failed${why}.`;
  return regions.length ? `Failing in ${firstFew(regions, REGIONS_NAMED)}${why}.` : "";
}

/** Why clouds that a search could have found offers in have none, or none that are current. */
function unreadClouds(...filters) {
  const isAsked = ({ name }) => filters.every(({ provider, exclude_provider: others }) => (provider?.includes(name) ?? true) && !others?.includes(name));
  const absent = unique(filters.flatMap(({ provider = [] }) => provider)).filter((name) => !clouds.has(name));
  return [
    ...absent.map((name) => `This page has no prices from ${name}.`),
    ...[...clouds.values()].filter((cloud) => isAsked(cloud) && (!cloud.read_at || trouble(cloud)))
      .map((cloud) => `${cloud.title}${cloud.read_at ? ":" : " has never been read."} ${trouble(cloud)}`),
  ];
}

function showHealth() {
  const all = [...clouds.values()];
  $("#clouds ul").replaceChildren(...all.map((cloud) => el("li", {},
    el("p", {}, el("span", {}, swatch(cloud), cloud.title), tag(...health(cloud))),
    el("p", {}, ...(cloud.read_at ? ["Read ", age(cloud.read_at)] : ["Never read"]), ` · every ${span(cloud.every)}`),
    el("small", {}, cloud.read_at && `${counted(cloud.rows.length, "GPU offer")}. `, trouble(cloud)))));

  const limit = Math.min(...all.map(patience));
  const seconds = ageOf(Date.parse(data.time));
  // Once the page is old, every cloud is. Those that were unwell when it was made are still named.
  const isUnwell = (cloud) => !cloud.read_at || trouble(cloud) || (seconds > limit ? wasStale(cloud, Date.parse(cloud.read_at)) : health(cloud)[0] !== "good");
  const unwell = all.filter(isUnwell).map((cloud) => `${cloud.title} (${health(cloud)[1].toLowerCase()})`);
  const banners = [
    data.sample && ["Sample data.", "These prices are made up, for the demo."],
    data.private && ["Private copy.", data.private],
    seconds > limit && [`This page is ${span(seconds)} old.`, "Prices and stock may have changed since."],
    unwell.length && ["Some prices may be missing or out of date:", `${unwell.join(", ")}.`],
  ];
  $("#banners").replaceChildren(...banners.filter(Boolean).map(([lead, rest]) =>
    el("p", { class: "banner" }, el("strong", {}, lead), ` ${rest}`)));
  const selling = all.filter((cloud) => cloud.rows.length).length;
  $("#overview").replaceChildren(`${counted(offers.length, "GPU offer")} on ${counted(selling, "cloud")} · updated `, age(data.time, limit));
}
