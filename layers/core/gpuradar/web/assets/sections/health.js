// Recent drops, and how far the page and each cloud can be trusted at this moment.

const REGIONS_NAMED = 3;

function showDrops() {
  $("#drops-note").textContent = !data.drops
    ? "Alerts are not part of the catalog that this page was made from."
    : data.drops.length ? "From the alerts sent in the last 30 days." : "No price drop was alerted in the last 30 days.";
  $("#drops ul").replaceChildren(...(data.drops ?? []).map((drop) => {
    const click = () => openChart(drop.model, drop.provider, drop.market);
    const each = (price) => money(price / (drop.count || 1));
    return el("li", {},
      el("p", {},
        el("button", { type: "button", class: "link", click }, `${gpus(drop.count)} × ${drop.model} ${drop.market}${drop.best ? ", best price" : ""}`),
        tag("good", `−${number((1 - drop.price / drop.old_price) * 100)}%`)),
      el("p", {}, `${each(drop.old_price)} → ${each(drop.price)} per ${drop.count ? "GPU-hour" : "hour"} · `, age(drop.at)),
      el("small", {}, `${clouds.get(drop.provider).title} · ${drop.instance} ${drop.variant} · ${drop.place}`));
  }));
}

function health(cloud) {
  if (!cloud.read_at) return ["bad", "No data"];
  if (cloud.failures) return ["bad", "Failing"];
  if (ageOf(Date.parse(cloud.read_at)) > patience(cloud)) return ["warn", "Stale"];
  return cloud.failing_regions.length ? ["warn", "Partial"] : ["good", "Healthy"];
}

function trouble({ failures, failing_regions: regions }) {
  if (failures) return failures > 1 ? `The last ${failures} checks failed.` : "The last check failed.";
  const more = regions.length > REGIONS_NAMED ? ` and ${regions.length - REGIONS_NAMED} more` : "";
  return regions.length ? `Failing in ${regions.slice(0, REGIONS_NAMED).join(", ")}${more}.` : "";
}

function showHealth() {
  const all = [...clouds.values()];
  $("#clouds ul").replaceChildren(...all.map((cloud) => el("li", {},
    el("p", {}, el("span", {}, swatch(cloud), cloud.title), tag(...health(cloud))),
    el("p", {}, ...(cloud.read_at ? ["Read ", age(cloud.read_at)] : ["Never read"]), ` · every ${span(cloud.every)}`),
    el("small", {}, cloud.read_at && `${counted(cloud.rows.length, "GPU offer")}. `, trouble(cloud)))));

  const limit = Math.min(...all.map(patience));
  const seconds = ageOf(Date.parse(data.time));
  const unwell = all.filter((cloud) => health(cloud)[0] !== "good").map((cloud) => `${cloud.title} (${health(cloud)[1].toLowerCase()})`);
  const banners = [
    data.sample && ["Sample data.", "These prices are made up, for the demo."],
    data.private && ["Private copy.", "Vast's terms restrict passing its data on: do not share or serve this page."],
    seconds > limit && [`This page is ${span(seconds)} old.`, "Prices and stock may have changed since."],
    seconds <= limit && unwell.length && ["Some prices may be missing or out of date:", `${unwell.join(", ")}.`],
  ];
  $("#banners").replaceChildren(...banners.filter(Boolean).map(([lead, rest]) =>
    el("p", { class: "banner" }, el("strong", {}, lead), ` ${rest}`)));
  const selling = all.filter((cloud) => cloud.rows.length).length;
  $("#overview").replaceChildren(`${counted(offers.length, "GPU offer")} on ${counted(selling, "cloud")} · updated `, age(data.time, limit));
}
