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
 * Rows at least 1 apart, as near as can be to those that are wanted. Neighbours that would overlap move as a block.
 * @param {number[]} wanted In rising order.
 */
function spread(wanted) {
  /** @type {{ top: number, size: number }[]} */
  const blocks = [];
  for (const row of wanted) {
    let block = { top: row, size: 1 };
    for (let above = blocks.at(-1); above && above.top + above.size > block.top; above = blocks.at(-1)) {
      const size = above.size + block.size;
      block = { top: (above.top * above.size + (block.top - above.size) * block.size) / size, size };
      blocks.pop();
    }
    blocks.push(block);
  }
  return blocks.flatMap(({ top, size }) => Array.from({ length: size }, (_, index) => top + index));
}

/**
 * A node sits level with its neighbours, which keeps most lines short and apart. Rows count from 0.
 * @param {Link[]} links
 */
function arrange(links) {
  const nodes = [...new Set(links.flatMap((link) => [link.from, link.to]))].sort();
  const callers = (/** @type {string} */ node) => links.flatMap((link) => (link.to === node ? [link.from] : [])).sort();
  const callees = (/** @type {string} */ node) => links.flatMap((link) => (link.from === node ? [link.to] : []));
  const depth = depths(nodes, callers);
  const places = new Map(nodes.map((node) => [node, { column: depth.get(node) ?? 0, row: 0 }]));
  const columns = [...new Set(depth.values())].sort((a, b) => a - b);
  for (const neighbours of [callers, callees, callers, callees, callers]) {
    for (const column of neighbours === callers ? columns : columns.toReversed()) {
      const members = [...places]
        .filter(([, place]) => place.column === column)
        .map(([node, place]) => {
          const rows = neighbours(node).map((other) => places.get(other)?.row ?? 0);
          return { place, wanted: rows.length ? rows.reduce((sum, row) => sum + row) / rows.length : place.row };
        })
        .sort((a, b) => a.wanted - b.wanted);
      for (const [index, row] of spread(members.map((member) => member.wanted)).entries())
        members[index].place.row = row;
    }
  }
  const top = Math.min(...[...places.values()].map((place) => place.row));
  for (const place of places.values()) place.row -= top;
  return places;
}

/**
 * Groups that no call joins go one below the other, in the order of their first links.
 * @param {Link[]} links
 */
export function layout(links) {
  /** @type {ReturnType<typeof arrange>} */
  const places = new Map();
  for (const first of links) {
    if (places.has(first.from)) continue;
    const group = new Set([first.from]);
    for (const node of group) {
      for (const { from, to } of links) if (from === node || to === node) group.add(from).add(to);
    }
    const top = Math.max(-1.5, ...[...places.values()].map((place) => place.row)) + 1.5;
    for (const [node, { column, row }] of arrange(links.filter((link) => group.has(link.from)))) {
      places.set(node, { column, row: row + top });
    }
  }
  return places;
}
