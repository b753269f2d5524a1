// Formatting the values of a column, and parsing the bounds that a user types.

const numberFormats = [];

function formatDecimals(number, decimals) {
  numberFormats[decimals] ??= new Intl.NumberFormat("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  return numberFormats[decimals].format(number);
}

// Round to `digitCount` significant digits, but keep all digits before the decimal point.
function formatSignificant(number, digitCount) {
  if (number === 0) return "0";
  const exponential = number.toExponential(digitCount - 1);
  const exponent = Number(exponential.split("e")[1]);
  return exponent < -4 || exponent > 14 ? exponential : formatDecimals(number, Math.max(digitCount - 1 - exponent, 0));
}

// Only 1 is shown as 100%.
function formatPercentage(percentage) {
  if (percentage === 100) return "100";
  if (percentage < 0.995) return formatSignificant(percentage, 2);
  let decimals = 1;
  while (percentage < 100 && Number(percentage.toFixed(decimals)) === 100) decimals++;
  return formatDecimals(percentage, decimals);
}

function formatCount(count, pluralNoun) {
  return `${formatDecimals(count, 0)} ${count === 1 ? pluralNoun.slice(0, -1) : pluralNoun}`;
}

// Parse a number with a decimal point or comma. "37,713" has a thousands separator, and "0,125" none.
function parseDecimal(text) {
  const hasCommaGroups = /^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text);
  const hasPointGroups = /^[+-]?[1-9]\d{0,2}(\.\d{3})+,\d*$/.test(text);
  const plain = hasCommaGroups ? text.replaceAll(",", "") : (hasPointGroups ? text.replaceAll(".", "") : text).replace(",", ".");
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(plain) ? Number(plain) : NaN;
}

class ColumnFormat {
  constructor({ format }, { currency, levels }) {
    this.kind = format;
    this.levels = levels;
    this.unit = { share: { prefix: "", suffix: "%" }, money: currency }[format] ?? { prefix: "", suffix: "" };
    this.scale = format === "share" ? 100 : 1;
  }

  // `value` is a string if JSON cannot hold it.
  formatValue(value) {
    const number = Number(value);
    if (this.kind === "level") return this.levels[number];
    if (!Number.isFinite(number)) return Number.isNaN(number) ? "none" : number < 0 ? "−∞" : "∞";
    return this.addUnit(number, this.formatMagnitude(Math.abs(number) * this.scale));
  }

  formatMagnitude(magnitude) {
    if (this.kind === "share") return formatPercentage(magnitude);
    if (this.kind === "money") return formatDecimals(magnitude, magnitude < 99.995 ? 2 : 0);
    return this.kind === "integer" ? formatDecimals(magnitude, 0) : formatSignificant(magnitude, 3);
  }

  formatUnrounded(number) {
    const magnitude = Number((Math.abs(number) * this.scale).toPrecision(12));
    return this.addUnit(number, magnitude >= 1000 && magnitude < 1e15 ? magnitude.toLocaleString("en", { maximumFractionDigits: 9 }) : magnitude);
  }

  addUnit(number, digits) {
    return `${number < 0 ? "−" : ""}${this.unit.prefix}${digits}${this.unit.suffix}`;
  }

  // Return the `value` and the normalized `text` of a bound, or null if `text` is not a number.
  // `direction` is -1 for a minimum and 1 for a maximum. A bound with just the digits that the table
  // shows includes every value that is shown so.
  parseBound(text, direction) {
    const digits = text.replace(this.unit.prefix, "").replace(this.unit.suffix.trim(), "").replace(/[\s'’]/g, "").replace("−", "-");
    if (/^-?(∞|inf)$/i.test(digits)) return { value: digits.startsWith("-") ? -Number.MAX_VALUE : Number.MAX_VALUE, text: text.trim() };
    let value = parseDecimal(digits);
    if (!Number.isFinite(value)) return null;
    if (this.kind === "share" && (text.includes("%") || Math.abs(value) > 1)) value = Number((value / 100).toPrecision(15));
    const getDigits = (number) => number.replace(/\D/g, "").replace(/^0+/, "");
    const isAsShown = this.kind !== "integer" && value !== 0 && getDigits(digits) === getDigits(this.formatMagnitude(Math.abs(value) * this.scale));
    return isAsShown ? { value: this.findRoundingLimit(value, direction), text: this.formatValue(value) } : { value, text: this.formatUnrounded(value) };
  }

  // Bisect for the last number in `direction` that is formatted like `value`.
  findRoundingLimit(value, direction) {
    const text = this.formatValue(value);
    let [inside, outside] = [value, value + direction * Math.abs(value)];
    for (let step = 0; step < 64; step++) {
      const middle = inside + (outside - inside) / 2;
      if (this.formatValue(middle) === text) inside = middle;
      else outside = middle;
    }
    return inside;
  }
}
