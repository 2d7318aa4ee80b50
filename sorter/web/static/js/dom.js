// Building elements. Strings only ever become text nodes, so a name cannot become markup.

export const byId = (id) => document.getElementById(id);

/** Built anew, since fetch refuses an address into which a kiosk has put the password. */
export const address = (path) => new URL(path, location.origin + location.pathname);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** The daemon's messages put commands and keys between backticks. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const drawnFrom = new WeakMap();

/** Rebuilds only if `data` or the language has changed: a button that is replaced under a finger loses the tap. */
export function redraw(node, data, build) {
  const key = JSON.stringify([document.documentElement.lang, data]);
  if (drawnFrom.get(node) === key) return;
  drawnFrom.set(node, key);
  node.replaceChildren(...[build()].flat(2).filter(Boolean));
}

export function meter(share, className) {
  const bar = html("i");
  bar.style.width = `${100 * Math.min(share, 1)}%`;
  return html("div", { class: `meter ${className}` }, bar);
}
