// A job as people say it, as inputs/jobs.py reads it: `64 x H100 for 3 weeks, 8h/day, in the us`.

const readJob = (() => {
  const T = TABLES.jobs;
  const LONGEST_HOURS = 36500 * 24;
  const narrow = (text) => text.replace(/[\uff01-\uff5e]/g, (char) => String.fromCharCode(char.charCodeAt(0) - 0xfee0));
  const decimal = (text) => Fraction.of(/^[1-9]\d{0,2},\d{3}$/.test(text) ? refuse(`${quoted(text)} is ambiguous: leave out the comma.`) : text.replace(",", "."));

  function refuse(message) {
    throw new WordError(message);
  }

  /** The words, less those that say when and for how long. Those take the place of what the other fields hold. */
  function request(typed, given) {
    let text = wordsIn(narrow(typed).replaceAll("×", "x").replaceAll("—", "--")).join(" ");
    const parts = { ...given };
    for (const [name, source] of T.CLAUSES) {
      const clause = new Pattern(`(?<![^\\s,])(?:${source})(?![^\\s,]),?`, "i");
      const [found, again] = clause.all(text);
      if (again) refuse(`${quoted(found[0])} and ${quoted(again[0])} cannot both hold.`);
      if (found) parts[name] = found.findLast(Boolean);
      text = wordsIn(clause.sub("", text)).join(" ");
    }
    if (parts.start) refuse("A start only picks among capacity blocks, which this page does not hold. Leave it out.");
    return { ...parts, words: text };
  }

  function hours(typed) {
    const text = wordsIn(lower(narrow(typed))).join(" ").replace(/^(an?|one) /, "1").replace(/(?<=\d)-(?=[a-z])/g, "");
    if (/^[\d.,]+ ?m$/.test(text)) refuse(`${quoted(typed)} is ambiguous. Write mo for months, or min for minutes.`);
    const { DURATION_PART, LONG_SECONDS } = TABLES.values;
    const units = new Map([...LONG_SECONDS, ...(/\d ?h/.test(text) ? [["m", 60]] : [])]);
    const parts = DURATION_PART.all(text);
    if (!parts.length || DURATION_PART.sub("", text) || parts.some(([, , unit]) => !units.has(unit))) {
      refuse(`${text ? `${quoted(typed)} is not a length.` : "Say how long the job is."} Write it like 36h, 21d, 3w, 6mo or 1y.`);
    }
    const total = parts.reduce((sum, [, amount, unit]) => sum.plus(decimal(amount).times(units.get(unit))), Fraction.of(0)).over(3600);
    if (total.exceeds(LONGEST_HOURS) || Fraction.of(1).exceeds(total.times(60))) refuse("A job lasts from a minute to 100 years.");
    return total;
  }

  function hoursPerDay(typed) {
    const found = /^(\d+(?:[.,]\d+)?|\.\d+) ?(?:h|hrs?|hours?)?$/i.exec(typed.trim() || "24");
    const daily = found && decimal(found[1]);
    if (!daily?.exceeds(0) || daily.exceeds(24)) refuse(`The hours per day are above 0 and at most 24, not ${quoted(typed)}.`);
    return daily;
  }

  function singular(word) {
    const found = /^(\d+[x*])?((.+?)['’]?s),?$/i.exec(word);
    return found && !stated(found[2]) && stated(found[3]) ? `${found[1] ?? ""}${found[3]}` : word;
  }

  /** Whether a leading number is the count, and not a card (`4090 x 8`) or a size (`80 GB`). */
  function isACount(lead, rest) {
    return stated(lead[1]) && !stated(rest.split(" ")[0]) ? Boolean(lead[2]) && !/^\d/.test(rest) : !/^gi?b\b/i.test(rest);
  }

  /** The number of GPUs in all, and the filters for the machines. */
  function size(typed) {
    const ofGpus = "The count is of GPUs, not of machines. For 8 machines with 8 each, write: 64xH100 8x.";
    if (/\d ?-?(nodes?|machines?|instances?|servers?|vms?)\b(?!:)/i.test(typed)) refuse(ofGpus);
    const words = wordsIn(typed).map(singular).join(" ");
    let lead = T.LEADING.match(words);
    let rest = lead ? words.slice(lead[0].length).trim() : words;
    if (lead && !isACount(lead, rest)) [lead, rest] = [null, words];
    const said = parseWords(T.TRAILING.sub(" x$1", rest));
    const { min_gpu_count: low, max_gpu_count: high, ...others } = said;
    if (lead && (low ?? high) !== undefined && !/ \d+\+?x\b/i.test(rest)) refuse("Give the GPUs in all, and 8x for a machine's: 64xH100 8x.");
    const count = lead ? Number(lead[1].replaceAll(",", "")) : low === high ? low ?? 1 : 0;
    if (!Number.isInteger(count) || count < 1 || count > T.MOST_GPUS) refuse(`A job takes a whole number of GPUs from 1 to ${number(T.MOST_GPUS)}, as in 64xH100.`);
    if (count > 1 && said.instance_name && !said.gpu_name && !/gpu/i.test(words)) refuse(`The count is of GPUs, not of machines. If you mean that, write: ${count} gpus ${rest}`);
    return { gpus: count, filters: lead ? said : others };
  }

  function wayToBuy(word) {
    const way = TABLES.purchases.find((name) => [fold(name), `${fold(name)}s`].includes(fold(word)));
    return way ?? refuse(`${quoted(word)} is no way to buy. Choose from: ${TABLES.purchases.join(", ")}.`);
  }

  /** `ways` holds the ways to buy that the words or the field name. It is empty for any. */
  return (typed, howLong, perDay, purchase) => {
    const named = T.PURCHASE.all(typed).map((found) => found[1] ?? found[2]);
    const ways = unique([purchase, ...named].filter(Boolean).map(wayToBuy));
    const parts = request(T.PURCHASE.sub(" ", typed), { length: howLong, hours_per_day: perDay });
    return { ...size(parts.words), hours: hours(parts.length), perDay: hoursPerDay(parts.hours_per_day), ways };
  };
})();
