// Words and numbers in the operator's language.

import { address } from "./dom.js";

const LOCALES = { en: "en-GB", zh: "zh-CN" };
const books = {};
let language;

export async function loadLanguages() {
  for (const name of Object.keys(LOCALES)) {
    books[name] = await (await fetch(address(`static/lang/${name}.json`))).json();
  }
  const chosen = localStorage.getItem("language") ?? navigator.language.slice(0, 2);
  use(chosen === "zh" ? "zh" : "en");
}

export function switchLanguage() {
  use(language === "en" ? "zh" : "en");
  localStorage.setItem("language", language);
}

function use(name) {
  language = name;
  document.documentElement.lang = LOCALES[name];
  for (const node of document.querySelectorAll("[data-text]")) node.textContent = say(node.dataset.text);
}

/** A grade may be called `constructor`. */
export const own = (table, key) => (Object.hasOwn(table, key) ? table[key] : undefined);

const fill = (template, values) => template.replace(/\{(\w+)\}/g, (_, name) => values[name] ?? "");

export const say = (key, values = {}) => fill(books[language].page[key] ?? key, values);

/** Shipped grades and sorter's own reasons are translated. Any other name is shown as it was typed. */
export const named = (name) => own(books[language].names, name) ?? name;

/** An alarm's or warning's cause and remedy. The daemon gives them in English. */
export function explain({ code, parameters, cause, remedy }) {
  const templates = own(books[language].notices, code);
  const values = { ...parameters, unit: named(parameters.unit), reason: named(parameters.reason) };
  return templates?.map((template) => fill(template, values)) ?? [cause, remedy];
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

export const clock = (epoch_s) => new Date(1000 * epoch_s).toTimeString().slice(0, 8);

export const dayAndTime = (epoch_s) =>
  new Date(1000 * epoch_s).toLocaleString(LOCALES[language], { dateStyle: "medium", timeStyle: "short" });
