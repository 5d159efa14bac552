// The cloud's launch page for an offer, as in notify/links.py. A provider's text is only ever a parameter's value.

function launchUrl({ place, machine, zone, instance, count }) {
  if (!place.console) return null;
  const known = { region: place.consoleRegion, zone, instance_name: instance, gpu: machine.gpuLabel, gpu_count: count >= 1 ? String(count) : "" };
  const blanks = /\{(\w+)\}/g;
  const isPlain = [...place.console.matchAll(blanks)].every(([, name]) => TABLES.links.PLAIN_VALUE.fullmatch(known[name]));
  return isPlain ? place.console.replace(blanks, (_, name) => known[name].replaceAll(" ", "+")) : place.console.split("?")[0];
}
