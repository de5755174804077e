// Shows the page that the address names, and keeps it current.

/** @import { Page } from "./types.js" */

import { aside } from "./dom.js";
import { diagnosticsPage, proxiesPage, servicesPage } from "./lists.js";
import { manifestPage } from "./manifest.js";
import { servicePage } from "./service.js";
import { trafficPage } from "./traffic.js";

const REFRESH_MS = 2000;

/** @type {Map<string, Page>} */
const PAGES = new Map([
  ["traffic", trafficPage],
  ["services", servicesPage],
  ["service", servicePage],
  ["diagnostics", diagnosticsPage],
  ["proxies", proxiesPage],
  ["manifest", manifestPage],
]);

const find = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const [main, trouble] = [find("main"), find("#trouble")];
const filter = /** @type {HTMLInputElement} */ (find("#filter"));

/** @type {Awaited<ReturnType<Page>>} */
let render = () => [];
let visit = 0;

/**
 * Changes only what differs, so that focus, selection and scrolling stay.
 * @param {Node} parent
 * @param {Node[]} wanted
 */
function patch(parent, wanted) {
  for (const [index, fresh] of wanted.entries()) {
    const old = parent.childNodes[index];
    if (!old) parent.appendChild(fresh);
    else if (old === fresh || old.isEqualNode(fresh)) continue;
    else if (old instanceof Element && fresh instanceof Element && old.tagName === fresh.tagName) {
      for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of fresh.attributes)
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      patch(old, [...fresh.childNodes]);
    } else parent.replaceChild(fresh, old);
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** A link that has the focus keeps it, even if it has moved. */
function draw() {
  const identity = (/** @type {Element | null} */ link) => `${link?.tagName} ${link?.getAttribute("href")}`;
  const focused = identity(document.activeElement);
  const nodes = render(filter.value.trim().toLowerCase());
  patch(
    main,
    nodes.map((node) => node.cloneNode(true)),
  );
  if (identity(document.activeElement) === focused) return;
  const links = /** @type {NodeListOf<HTMLElement>} */ (main.querySelectorAll("a:not([aria-hidden])"));
  ([...links].find((link) => identity(link) === focused) ?? main).focus({ preventScroll: true });
}

async function open() {
  const own = ++visit;
  const [name, query] = location.hash.slice(2).split("?");
  const page = PAGES.get(name) ?? trafficPage;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", String(PAGES.get(link.getAttribute("href")?.slice(2) ?? "") === page));
  }
  filter.value = "";
  render = () => [aside("Loading…")];
  draw();
  main.focus();
  for (let isFirst = true; own === visit; isFirst = false) {
    if (isFirst || !document.hidden) await refresh(own, page, new URLSearchParams(query));
    if (isFirst) main.querySelector("mark, .edge.bad")?.scrollIntoView({ block: "nearest" });
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  }
}

/**
 * After a failure the last answer stays, under the reason.
 * @param {number} own
 * @param {Page} page
 * @param {URLSearchParams} query
 */
async function refresh(own, page, query) {
  const outcome = await page(query).catch((error) => String(error.message));
  if (own !== visit) return;
  trouble.hidden = typeof outcome !== "string";
  if (typeof outcome === "string") trouble.textContent = `This is not current: ${outcome}`;
  else render = outcome;
  draw();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.target === filter) {
    if (event.key === "Enter" || event.key === "Escape") main.focus();
  } else if (!event.ctrlKey && !event.metaKey && !event.altKey) {
    const target = [...document.querySelectorAll("header *")].find(
      (it) => it.getAttribute("aria-keyshortcuts") === event.key,
    );
    if (!(target instanceof HTMLElement)) return;
    event.preventDefault();
    target.focus();
    target.click();
  }
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
find("#theme").addEventListener("click", switchTheme);
filter.addEventListener("input", draw);
addEventListener("keydown", onKey);
addEventListener("hashchange", open);
open();
