// Draws calls between services. Every node and edge is a link, so the keyboard reaches it.

/** @import { Edge, Place } from "./types.js" */
/** @typedef {{ x: number, y: number }} Point */

import { href, html, svg } from "./dom.js";
import { layout } from "./layout.js";
import { duration, health, nameOf, percent, rate, security } from "./words.js";

const NODE = { width: 184, height: 50 };
const STEP = { x: 356, y: 72 };
const MARGIN = 12;
const MAX_LETTERS = 20;

/** @param {Edge} edge */
export const edgeHref = (edge) =>
  href("service", { namespace: edge.service.namespace, host: edge.host, from: nameOf(edge.source) });

/** @param {string} text */
const clipped = (text) => (text.length > MAX_LETTERS ? `${text.slice(0, MAX_LETTERS - 1)}…` : text);

/**
 * @param {Place} place
 * @param {Point} at
 * @param {Edge[]} edges
 */
function drawNode(place, { x, y }, edges) {
  const name = nameOf(place);
  const calls = edges.filter((edge) => nameOf(edge.service) === name);
  const tone = ["bad", "warn", "good"].find((tone) => calls.some((edge) => health(edge) === tone)) ?? "caller";
  const target = calls.length
    ? href("service", { namespace: place.namespace, host: calls[0].host })
    : href("traffic", { around: name });
  return svg(
    "a",
    { class: `node ${tone}`, href: target, "aria-label": name, transform: `translate(${x} ${y - NODE.height / 2})` },
    svg("title", {}, name),
    svg("rect", { ...NODE, rx: 10 }),
    svg("circle", { cx: NODE.width - 1, cy: 1, r: 5 }),
    svg("text", { x: 12, y: 21, class: "name" }, clipped(place.name)),
    svg("text", { x: 12, y: 38, class: "detail" }, clipped(place.namespace || "outside the mesh")),
  );
}

/**
 * @param {Edge} edge
 * @param {Point} from
 * @param {Point} to
 */
function drawEdge(edge, from, to) {
  const [start, end] = [from.x + NODE.width, to.x - 7];
  // One that runs back, or past a column, arches over the nodes between.
  const lift = to.x - from.x === STEP.x ? 0 : STEP.y * 0.8;
  const bend = Math.max(70, (end - start) / 3);
  const line = `M${start} ${from.y}C${start + bend} ${from.y - lift} ${end - bend} ${to.y - lift} ${end} ${to.y}`;
  const latency = edge.p99 === null ? "TCP" : duration(edge.p99);
  const failing = edge.failures.reduce((sum, failure) => sum + failure.share, 0);
  const figures = [rate(edge), health(edge) === "good" ? latency : `${percent(failing)} fail`].join(" · ");
  const name = `${nameOf(edge.source)} to ${nameOf(edge.service)}`;
  const summary = `${name}: ${rate(edge)}, ${percent(edge.errors)} errors, p99 ${duration(edge.p99)}, ${security(edge)}`;
  const padding = edge.mutual_tls === 1 ? 32 : 18;
  const width = figures.length * 6 + padding;
  const corner = `${(start + end - width) / 2} ${(from.y + to.y) / 2 - lift * 0.75 - 11}`;
  const wire = svg(
    "a",
    {
      class: `wire ${health(edge)}${edge.mutual_tls === 0 ? " plain" : ""}`,
      href: edgeHref(edge),
      tabindex: -1,
      "aria-hidden": "true",
    },
    svg("path", { class: "line", d: line, "stroke-width": Math.min(5, 1.3 + Math.log10(1 + edge.rate)) }),
    svg("path", { class: "arrow", d: `M${end - 3} ${to.y - 5}l10 5l-10 5z` }),
  );
  const label = svg(
    "a",
    { class: `edge ${health(edge)}`, href: edgeHref(edge), "aria-label": summary, transform: `translate(${corner})` },
    svg("title", {}, summary),
    svg("rect", { width, height: 22, rx: 11 }),
    edge.mutual_tls === 1 && svg("path", { class: "lock", d: "M9 10h9v7h-9zM11 10v-2a2.5 2.5 0 0 1 5 0v2" }),
    svg("text", { x: (width + padding - 18) / 2, y: 15 }, figures),
  );
  return { wire, label };
}

/** @param {Edge[]} edges */
export function drawGraph(edges) {
  const places = layout(edges.map((edge) => ({ from: nameOf(edge.source), to: nameOf(edge.service) })));
  const reach = Math.max(...[...places.values()].map((place) => place.row));
  const width = Math.max(...[...places.values()].map((place) => place.column)) * STEP.x + NODE.width + 2 * MARGIN;
  const height = (reach + 2) * STEP.y;
  const point = (/** @type {Place} */ place) => {
    const { column, row } = places.get(nameOf(place)) ?? { column: 0, row: 0 };
    return { x: MARGIN + column * STEP.x, y: (row + 1) * STEP.y };
  };
  const nodes = new Map(edges.flatMap((edge) => [edge.source, edge.service]).map((place) => [nameOf(place), place]));
  const drawn = edges.map((edge) => drawEdge(edge, point(edge.source), point(edge.service)));
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, height, role: "group", "aria-label": "Calls between services" },
    ...drawn.map((edge) => edge.wire),
    ...drawn.map((edge) => edge.label),
    ...[...nodes.values()].map((place) => drawNode(place, point(place), edges)),
  );
  return html("div", { class: "graph" }, picture);
}
