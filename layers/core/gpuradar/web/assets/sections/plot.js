// A chart of prices over time, whose points can be chosen by pointer or keyboard.

class Plot {
  constructor(node) {
    this.node = node;
    node.addEventListener("keydown", (event) => this.move(event));
    addEventListener("resize", () => this.drawn?.setSize(this.size));
  }

  get size() { return { width: this.node.clientWidth, height: this.node.clientWidth < 500 ? 200 : 250 }; }

  clear() {
    this.drawn?.destroy();
    this.drawn = null;
    this.node.hidden = true;
  }

  /** A line is `{ cloud, market, prices }`, with a price for each time. `chosen` is given the index of a time. */
  draw(times, lines, chosen, { steps = false } = {}) {
    this.clear();
    this.node.hidden = false;
    const axis = { stroke: themed("--muted"), font: "12px system-ui, sans-serif", ticks: { show: false } };
    const [start, end] = [times.length > 1 ? times[0] : times[0] - DAY, times.at(-1)];
    const isShort = steps && end - start < 2 * DAY;
    const intervals = [...(isShort ? [60, 300, 900, 3600, 3 * 3600, 6 * 3600] : []), ...[1, 2, 7, 14, 28].map((days) => days * DAY)];
    const splits = (_, __, low, high, step) => Array.from({ length: Math.floor(high / step) - Math.ceil(low / step) + 1 }, (_, n) => (Math.ceil(low / step) + n) * step);
    let told;
    const tell = (at = times.length - 1) => at !== told && chosen((told = at)); // the pointer moves far more often than its point
    tell();
    this.drawn = new uPlot({
      ...this.size,
      padding: [10, 24, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, points: { size: 7 } },
      scales: { x: { time: false, range: () => [start, end] }, y: { range: (_, low, high) => [0, high * 1.08] } },
      axes: [
        { ...axis, size: 34, gap: 12, space: 70, grid: { show: false }, incrs: intervals, splits, values: (_, ticks) => ticks.map((tick) => (tick % DAY ? clockTime(tick) : dayName(tick))) },
        { ...axis, size: 54, grid: { stroke: themed("--line"), width: 1 }, values: (_, ticks) => ticks.map((tick) => `$${tick.toFixed(ticks[1] < 0.01 ? 3 : 2)}`) },
      ],
      series: [{}, ...lines.map((line) => Plot.series(line, steps))],
      hooks: { setCursor: [({ cursor }) => tell(cursor.idx ?? undefined)] },
    }, [times, ...lines.map((line) => line.prices)], this.node);
  }

  static series({ cloud, market, prices }, steps) {
    // A price between two gaps has no line to show it.
    const alone = [...prices.keys()].filter((at) => prices[at] && !prices[at - 1] && !prices[at + 1]);
    return {
      stroke: colour(cloud),
      width: 2,
      dash: market === "spot" ? [5, 3].map((each) => each * devicePixelRatio) : [],
      points: { show: false, size: 9, width: 2, fill: market === "spot" ? themed("--panel") : colour(cloud), filter: () => alone },
      ...(steps && { paths: uPlot.paths.stepped({ align: 1 }) }),
    };
  }

  move(event) {
    const times = this.drawn.data[0];
    const now = this.drawn.cursor.idx ?? times.length - 1;
    const next = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: times.length - 1 }[event.key];
    if (next === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (next in times) this.drawn.setCursor({ left: Math.max(0.01, this.drawn.valToPos(times[next], "x")), top: 1 });
  }
}

for (const select of document.querySelectorAll(".days")) {
  fillSelect(select, RANGES.map((days) => [days, `${days} days`]));
  select.addEventListener("change", () => set({ days: select.value, at: select.closest("section").id }));
}
