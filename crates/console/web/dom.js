// Builds elements. Text only ever becomes a text node or an attribute's value, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number>} Attributes */

const MAX_ROWS = 1000;

/**
 * @param {Element} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => Element} */
export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {typeof html} */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(page: string, query?: Record<string, string>) => string} */
export const href = (page, query = {}) => `#/${page}?${new URLSearchParams(query)}`;

/** @type {(tone: string, text: string) => Element} */
export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

/** @type {(...children: Child[]) => Element} */
export const aside = (...children) => html("p", { class: "quiet" }, ...children);

/** @type {(title: string, ...children: Child[]) => Element} */
export const card = (title, ...children) =>
  html("section", { class: "card" }, title && html("h2", {}, title), ...children);

/** @param {import("./types.js").Reference | null} origin */
export function source(origin) {
  if (!origin) return html("span", { class: "quiet" }, "By default");
  const name = `${origin.kind} ${origin.namespace}/${origin.name}`;
  return html(
    "a",
    { href: href("manifest", origin) },
    name,
    " ",
    origin.field !== "spec" && html("code", {}, origin.field),
  );
}

/**
 * A heading that starts with `#` is over numbers.
 * @template T
 * @param {string[]} headings
 * @param {T[]} items
 * @param {(item: T) => Child[]} cells
 */
export function table(headings, items, cells) {
  const align = (/** @type {number} */ column) => ({ class: headings[column].startsWith("#") ? "number" : "" });
  const head = headings.map((text, column) => html("th", { scope: "col", ...align(column) }, text.replace("#", "")));
  const row = (/** @type {T} */ item) =>
    html("tr", {}, ...cells(item).map((cell, column) => html("td", align(column), cell)));
  const body = html("tbody", {}, ...items.slice(0, MAX_ROWS).map(row));
  const more = items.length > MAX_ROWS && aside(`And ${items.length - MAX_ROWS} more. Use the filter to find them.`);
  return html("div", { class: "rows" }, html("table", {}, html("thead", {}, html("tr", {}, ...head)), body), more);
}

/**
 * @template T
 * @param {string} path
 * @param {URLSearchParams} [query]
 * @returns {Promise<T>}
 */
export async function ask(path, query) {
  const response = await fetch(query ? `${path}?${query}` : path);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
