// The operator's language. It is part of the document, since Stop needs it.

window.words = (() => {
  const LOCALES = { en: "en-GB", zh: "zh-CN" };
  const books = JSON.parse(document.getElementById("books").textContent);
  let language;

  /** `part` is page, names or notices. A grade may be called `constructor`. */
  function lookUp(part, key) {
    const table = [language, "en"].map((name) => books[name]?.[part] ?? {}).find((each) => Object.hasOwn(each, key));
    return table?.[key];
  }

  const fill = (template, values) => template.replace(/\{(\w+)\}/g, (_, name) => values[name] ?? "");
  const say = (key, values = {}) => fill(lookUp("page", key) ?? key, values);

  function use(name) {
    language = name === "zh" ? "zh" : "en";
    document.documentElement.lang = LOCALES[language];
    for (const node of document.querySelectorAll("[data-text]")) node.textContent = say(node.dataset.text);
  }

  /** A kiosk may forbid storage. */
  function withStorage(work) {
    try {
      return work(localStorage);
    } catch {
      return null;
    }
  }

  document.getElementById("language").addEventListener("click", () => {
    use(language === "en" ? "zh" : "en");
    withStorage((storage) => storage.setItem("language", language));
  });
  use(withStorage((storage) => storage.getItem("language")) ?? navigator.language.slice(0, 2));
  return { lookUp, fill, say };
})();
