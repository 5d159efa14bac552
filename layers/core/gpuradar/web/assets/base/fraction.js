// Exact arithmetic, so that prices and totals round as the commands' decimals do. Nothing here is negative.

class Fraction {
  constructor(top, bottom = 1n) {
    Object.assign(this, { top, bottom });
  }

  /** From a decimal's text, or from a number as it is written. */
  static of(value) {
    if (value instanceof Fraction) return value;
    if (Number.isSafeInteger(value)) return new Fraction(BigInt(value));
    const [, whole, part = "", exponent = 0] = /^(\d*)(?:\.(\d*))?(?:e([-+]?\d+))?$/i.exec(String(value));
    const shift = Number(exponent) - part.length;
    return new Fraction(BigInt(whole + part) * 10n ** BigInt(Math.max(shift, 0)), 10n ** BigInt(Math.max(-shift, 0)));
  }

  plus(other) {
    const { top, bottom } = Fraction.of(other);
    return new Fraction(this.top * bottom + top * this.bottom, this.bottom * bottom);
  }

  /** Never below zero. */
  less(other) {
    const { top, bottom } = Fraction.of(other);
    const difference = this.top * bottom - top * this.bottom;
    return new Fraction(difference > 0n ? difference : 0n, this.bottom * bottom);
  }

  times(other) {
    const { top, bottom } = Fraction.of(other);
    return new Fraction(this.top * top, this.bottom * bottom);
  }

  over(other) {
    const { top, bottom } = Fraction.of(other);
    return new Fraction(this.top * bottom, this.bottom * top);
  }

  exceeds(other) { return this.less(other).top > 0n; }
  atMost(other) { return this.exceeds(other) ? Fraction.of(other) : this; }
  atLeast(other) { return this.exceeds(other) ? this : Fraction.of(other); }
  floor() { return Number(this.top / this.bottom); }
  ceil() { return Number((this.top + this.bottom - 1n) / this.bottom); }
  get number() { return Number(this.rounded(14)); }

  /** Text with at most so many decimals. A half goes up, or with `toEven` as in Python's `round`. */
  rounded(places, { toEven = false } = {}) {
    const scaled = this.top * 10n ** BigInt(places);
    const [down, twiceTheRest] = [scaled / this.bottom, 2n * (scaled % this.bottom)];
    const goesUp = twiceTheRest === this.bottom ? !toEven || down % 2n === 1n : twiceTheRest > this.bottom;
    const digits = String(goesUp ? down + 1n : down).padStart(places + 1, "0");
    return `${digits.slice(0, digits.length - places)}.${digits.slice(digits.length - places)}`.replace(/\.?0*$/, "");
  }
}
