// Names, notices and numbers in the operator's language, which inline/words.js has chosen.

const { lookUp, fill } = window.words;
export const { say } = window.words;

/** A grade may be called `constructor`. */
export const own = (table, key) => (Object.hasOwn(table, key) ? table[key] : undefined);

/** Shipped grades and sorter's own reasons are translated. Any other name is shown as it was typed. */
export const named = (name) => lookUp("names", name) ?? name;

/** An alarm's or warning's cause and remedy. The daemon gives them in English. */
export function explain({ code, parameters, cause, remedy }) {
  const templates = lookUp("notices", code);
  const values = { ...parameters, unit: named(parameters.unit), reason: named(parameters.reason) };
  if (!templates) return [cause, remedy];
  const [what, todo] = templates.map((template) => fill(template, values));
  return [parameters.opposite ? named("Opposite camera: ") + what : what, todo];
}

const formats = new Map();

export function number(value, digits = 0) {
  if (!formats.has(digits)) {
    formats.set(digits, new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }));
  }
  return value == null ? "–" : formats.get(digits).format(value);
}

/** A share that is not nothing never reads as nothing. */
export function percent(share, digits = 1) {
  if (!Number.isFinite(share)) return "–";
  const least = 10 ** -digits;
  return share > 0 && 100 * share < least ? `<${least}%` : `${number(100 * share, digits)}%`;
}

// Times are those of the line's PC, as in reports and in lots' names.
let lineOffset_s = 0;

export const useZone = (utcOffset_s) => (lineOffset_s = utcOffset_s);

const stamp = (epoch_s, offset_s) => new Date(1000 * (epoch_s + offset_s)).toISOString().replace("T", " ");

export const clock = (epoch_s) => stamp(epoch_s, lineOffset_s).slice(11, 19);

export const dayAndTime = (epoch_s, offset_s = lineOffset_s) => stamp(epoch_s, offset_s).slice(0, 16);
