// Places a graph's nodes in columns, so that calls run from left to right. The same links give the same picture.

/** @typedef {{ from: string, to: string }} Link */

/**
 * Each node's column is one past its furthest caller's. A call that closes a loop is not counted.
 * @param {string[]} nodes
 * @param {(node: string) => string[]} callers
 */
function depths(nodes, callers) {
  /** @type {Map<string, number>} */
  const found = new Map();
  /** @type {(node: string) => number} */
  const depth = (node) => {
    if (!found.has(node)) {
      found.set(node, -1);
      found.set(node, Math.max(-1, ...callers(node).map(depth)) + 1);
    }
    return found.get(node) ?? 0;
  };
  return new Map(nodes.map((node) => [node, depth(node)]));
}

/**
 * Rows count from the middle. A node sits near its callers, which keeps most lines from crossing.
 * @param {Link[]} links
 */
export function layout(links) {
  const nodes = [...new Set(links.flatMap((link) => [link.from, link.to]))].sort();
  const callers = (/** @type {string} */ node) =>
    links
      .filter((link) => link.to === node)
      .map((link) => link.from)
      .sort();
  const columns = depths(nodes, callers);
  /** @type {Map<string, { column: number, row: number }>} */
  const places = new Map();
  const pull = (/** @type {string} */ node) => {
    const rows = callers(node).flatMap((caller) => places.get(caller)?.row ?? []);
    return rows.reduce((sum, row) => sum + row / rows.length, 0);
  };
  for (let column = 0; places.size < nodes.length; column++) {
    const members = nodes.filter((node) => columns.get(node) === column).sort((a, b) => pull(a) - pull(b));
    for (const [index, node] of members.entries()) places.set(node, { column, row: index - (members.length - 1) / 2 });
  }
  return places;
}
