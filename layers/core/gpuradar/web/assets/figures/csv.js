// Offers as `gpuradar query --csv` prints them.

const csvOf = (() => {
  const rounded = (fraction, places) => fraction.rounded(places, { toEven: true });

  function fields(o) {
    const perGpu = o.count ? Fraction.of(o.price).over(o.count) : null;
    const card = o.count && o.machine.cardTflops;
    const [currency, nativePrice] = o.cloud.native[o.number] ?? [];
    return {
      provider: o.cloud.name, instance_name: o.instance, region: o.region, zone: o.zone, spot: o.market === "spot", variant: o.variant,
      price: rounded(Fraction.of(o.price), 24), price_per_gpu: perGpu && rounded(perGpu, 9),
      cpu: o.cpu, memory: o.memory, cpu_arch: o.arch, disk_size: o.disk,
      gpu_count: o.count, gpu_name: o.gpu, gpu_memory: o.gpuMemory, gpu_vendor: o.vendor, gpu_form: o.form,
      availability: o.stock, currency, native_price: nativePrice, checked_at: o.place.checkedAt,
      country: o.country, continent: locationsOf(o.country)[0], fabric: o.fabric, fabric_gbit_s: o.fabricSpeed,
      peak_tflops: card ? Number((card * o.count).toFixed(6)) : null, price_per_tflops: card ? rounded(perGpu.over(card), 12) : null,
      resold: o.resoldFrom !== null, resold_from: o.resoldFrom,
      interruption: bandOf(o)?.band, interruption_as_of: bandOf(o)?.asOf,
    };
  }

  /** Escaped so that no spreadsheet runs it, as in catalog/exports/tables.py. */
  function cell(value) {
    const text = String(value ?? "").replace(/^(?=\s*[=+\-@])/, "'");
    return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  }

  const line = (values) => `${values.map(cell).join(",")}\n`;
  return (some) => line(TABLES.columns) + some.map(fields).map((row) => line(TABLES.columns.map((name) => row[name]))).join("");
})();

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv;charset=utf-8" }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
