// Numbers, money and times as text. Amounts arrive as decimal strings, which Intl rounds exactly.

const LOCALE = "en";
const SMALL = 0.1;
const WHOLE = new Intl.NumberFormat(LOCALE);
const COMPACT = new Intl.NumberFormat(LOCALE, { notation: "compact", maximumSignificantDigits: 3 });
const CENTS = new Intl.NumberFormat(LOCALE, { minimumFractionDigits: 2, maximumFractionDigits: 2, roundingMode: "halfEven" });
const SIGNIFICANT = new Intl.NumberFormat(LOCALE, { maximumSignificantDigits: 3 });
const DAY = new Intl.DateTimeFormat(LOCALE, { dateStyle: "medium", timeZone: "UTC" });
const SHORT_DAY = new Intl.DateTimeFormat(LOCALE, { month: "short", day: "numeric", timeZone: "UTC" });
const MONTH = new Intl.DateTimeFormat(LOCALE, { month: "long", year: "numeric", timeZone: "UTC" });
const clocks = new Map();

export const count = (number) => WHOLE.format(number);
export const compact = (number) => COMPACT.format(number);
export const percent = (share) => `${(share * 100).toFixed(1)}%`;
export const plural = (number, noun, nouns = `${noun}s`) => `${count(number)} ${Number(number) === 1 ? noun : nouns}`;
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const shortId = (id) => `${id.slice(0, 8)}…`;
export const sum = (items, valueOf) => items.reduce((total, item) => total + Number(valueOf(item)), 0);

/** Cents, or three significant digits of a small amount. */
export function amount(value) {
  const size = Math.abs(Number(value));
  return size && size < SMALL ? SIGNIFICANT.format(value) : CENTS.format(size ? value : 0);
}

export function money(value, currency) {
  return `${amount(value)} ${currency}`;
}

export function signedMoney(value, currency) {
  return `${Number(value) > 0 ? "+" : ""}${money(value, currency)}`;
}

const decimalsOf = (text) => text.split(".")[1]?.length ?? 0;

/** With just the decimals that it has, as a statement's amounts have those of their currency. */
export function exactMoney(text, currency) {
  const digits = { minimumFractionDigits: decimalsOf(text), maximumFractionDigits: decimalsOf(text) };
  return `${new Intl.NumberFormat(LOCALE, digits).format(text)} ${currency}`;
}

/** Of amounts that have equally many decimals. */
export function exactSum(texts) {
  const decimals = decimalsOf(texts[0] ?? "");
  const total = texts.reduce((soFar, text) => soFar + BigInt(text.replace(".", "")), 0n);
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals, useGrouping: false };
  return new Intl.NumberFormat(LOCALE, digits).format(`${total}E-${decimals}`);
}

export const dayName = (day) => DAY.format(new Date(day));
export const shortDayName = (day) => SHORT_DAY.format(new Date(day));
export const monthName = (month) => MONTH.format(new Date(month));

export function dateTime(time, timeZone) {
  if (!clocks.has(timeZone)) {
    clocks.set(
      timeZone,
      new Intl.DateTimeFormat(LOCALE, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23", timeZone }),
    );
  }
  return clocks.get(timeZone).format(new Date(time));
}

/** Takes a period as /api/v1/period gives it. */
export function periodName(period) {
  if (!period.since) {
    return "All time";
  }
  if (period.is_whole_days) {
    return DAY.formatRange(new Date(period.first_day), new Date(period.last_day));
  }
  const [since, until] = [period.since, period.until].map((time) => `${dayName(time.slice(0, 10))}, ${time.slice(11, 16)}`);
  return `${since} – ${until}`;
}

export function duration(seconds) {
  if (seconds < 120) {
    return plural(Math.floor(seconds), "second");
  }
  return seconds < 7200 ? plural(Math.floor(seconds / 60), "minute") : plural(Math.floor(seconds / 3600), "hour");
}
