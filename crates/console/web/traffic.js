// The page of live traffic.

/** @import { Edge, Graph, Page } from "./types.js" */

import { aside, ask, badge, card, href, html, table } from "./dom.js";
import { drawGraph, edgeHref } from "./graph.js";
import { duration, health, matches, nameOf, outcome, percent, rate, security } from "./words.js";

/** More cannot be told apart. The table has them all. */
const MAX_DRAWN = 24;
const URGENCY = { bad: 0, warn: 1, good: 2 };

/** @type {(a: Edge, b: Edge) => number} */
const byName = (a, b) =>
  `${nameOf(a.source)} ${nameOf(a.service)}`.localeCompare(`${nameOf(b.source)} ${nameOf(b.service)}`);

/** @type {(a: Edge, b: Edge) => number} */
const byUrgency = (a, b) => URGENCY[health(a)] - URGENCY[health(b)];

/**
 * Rows keep their order while their health does, so that they hold still under the pointer.
 * @param {Edge[]} edges
 */
export function edgeTable(edges) {
  const headings = ["From", "To", "#Rate", "#Errors", "#p50", "#p99", "Security", "Commonest failure"];
  return table(
    headings,
    edges.toSorted((a, b) => byUrgency(a, b) || byName(a, b)),
    (edge) => [
      html("a", { href: href("traffic", { around: nameOf(edge.source) }) }, nameOf(edge.source)),
      html("a", { href: edgeHref(edge) }, nameOf(edge.service)),
      rate(edge),
      edge.errors > 0 ? badge(health(edge), percent(edge.errors)) : "0%",
      duration(edge.p50),
      duration(edge.p99),
      edge.mutual_tls === null || edge.mutual_tls === 1 ? security(edge) : badge("warn", security(edge)),
      edge.failures.length > 0 && outcome(edge.failures[0]),
    ],
  );
}

/**
 * @param {Edge[]} edges
 * @param {Graph} graph
 */
function totals(edges, graph) {
  const sum = (/** @type {(edge: Edge) => number} */ share) =>
    edges.reduce((total, edge) => total + (edge.is_tcp ? 0 : edge.rate * share(edge)), 0);
  const [all, known] = [sum(() => 1), sum((edge) => Number(edge.mutual_tls !== null))];
  const figures = [
    [Math.round(all).toLocaleString("en"), "requests a second"],
    [all ? percent(sum((edge) => edge.errors) / all) : "–", "errors"],
    [known ? percent(sum((edge) => edge.mutual_tls ?? 0) / known) : "–", "mutual TLS"],
    [`${graph.proxies}`, graph.unread ? `proxies, ${graph.unread} not answering` : "proxies"],
  ];
  return html("div", { class: "totals" }, ...figures.map(([value, name]) => card("", html("b", {}, value), name)));
}

/**
 * Those that fail, then those next to them, then the busiest.
 * @param {Edge[]} edges
 */
function chosen(edges) {
  const ends = (/** @type {Edge} */ edge) => [nameOf(edge.source), nameOf(edge.service)];
  const troubled = new Set(edges.filter((edge) => health(edge) !== "good").flatMap(ends));
  const distance = (/** @type {Edge} */ edge) => Number(!ends(edge).some((name) => troubled.has(name)));
  const ranked = edges.toSorted((a, b) => byUrgency(a, b) || distance(a) - distance(b) || b.rate - a.rate);
  return ranked.slice(0, MAX_DRAWN).sort((a, b) => byUrgency(a, b) || byName(a, b));
}

/** @type {Page} */
export async function trafficPage(query) {
  /** @type {Graph} */
  const graph = await ask("graph");
  const around = query.get("around");
  return (filter) => {
    const edges = graph.edges.filter((edge) => {
      const names = [nameOf(edge.source), nameOf(edge.service)];
      return matches(filter, ...names) && (!around || names.includes(around));
    });
    const title = html("h1", {}, around ? `Traffic of ${around}` : "Traffic");
    if (!edges.length) return [title, totals(edges, graph), card("", aside("No such calls in the last 10 seconds."))];
    const drawn = chosen(edges);
    const legend =
      drawn.length < edges.length
        ? `These are the ${drawn.length} of ${edges.length} edges that fail, are next to those, or are busiest. Filter by name for others.`
        : "The last 10 seconds. An edge has its rate and its p99 latency or failures; a lock is mutual TLS, and dashes are plaintext.";
    return [title, totals(edges, graph), card("", drawGraph(drawn), aside(legend)), card("", edgeTable(edges))];
  };
}
