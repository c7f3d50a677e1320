// Lay out a directed graph in ranks. It knows nothing of drawing.

const LANE_BREADTH = 4;
const SWEEPS = 6;

/**
 * `nodes` are {id, breadth, leads} and `edges` {from, to}. Nodes that lead come before all others, which must not
 * point to them. Gives the ranks, whose nodes gain `rank` and `centre`, and
 * the edges with a `route`: the nodes and lanes that each passes, in rank order. `back` marks one that closes a loop.
 */
export function layout(nodes, edges, gap) {
  const placed = new Map(nodes.map((node) => [node.id, { ...node, before: new Set(), after: new Set() }]));
  const routed = assignRanks(placed, edges).map((edge) => ({ ...edge, route: route(placed, edge) }));
  const ranks = [];
  for (const node of placed.values()) (ranks[node.rank] ??= []).push(node);
  for (const rank of ranks) spread(rank, () => 0, gap);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    // The early sweeps also draw everything to the middle, or unconnected parts would stay far apart.
    const freedom = sweep < SWEEPS - 2 ? 0.6 : 1;
    for (const rank of ranks.toReversed()) pull(rank, "after", gap, freedom);
    for (const rank of ranks) pull(rank, "before", gap, freedom);
  }
  const all = ranks.flat();
  const start = all.reduce((least, node) => Math.min(least, node.centre - node.breadth / 2), Infinity);
  for (const node of all) node.centre -= start;
  const breadth = all.reduce((most, node) => Math.max(most, node.centre + node.breadth / 2), 0);
  return { ranks, edges: routed, breadth };
}

/** Each node goes one rank after the last that points to it, leaving aside the edges that close loops. */
function assignRanks(placed, edges) {
  const outgoing = new Map([...placed.keys()].map((id) => [id, []]));
  for (const edge of edges) outgoing.get(edge.from).push({ ...edge });
  const [open, finished] = [new Set(), new Set()];
  function visit(id) {
    if (finished.has(id)) return;
    open.add(id);
    for (const edge of outgoing.get(id)) if (!(edge.back = open.has(edge.to))) visit(edge.to);
    open.delete(id);
    finished.add(id);
  }
  for (const id of placed.keys()) visit(id);
  const targets = ({ id }) => outgoing.get(id).flatMap((edge) => (edge.back ? [] : placed.get(edge.to)));
  const inOrder = [...finished].reverse().map((id) => placed.get(id));
  const leading = inOrder.filter((node) => node.leads);
  let first = 0;
  for (const tier of [leading, inOrder.filter((node) => !node.leads)]) {
    for (const node of tier) {
      node.rank = Math.max(node.rank ?? 0, first);
      for (const next of targets(node)) next.rank = Math.max(next.rank ?? 0, node.rank + 1);
    }
    first = Math.max(-1, ...tier.map((node) => node.rank)) + 1;
  }
  // Those that lead then close up to the rest, which keeps their edges short.
  const last = Math.max(...leading.map((node) => node.rank));
  for (const node of leading.reverse())
    node.rank = Math.min(last, ...targets(node).map((next) => next.rank - 1));
  return [...outgoing.values()].flat();
}

/** An edge that skips ranks takes a lane through each. Edges to one node share their lanes. */
function route(placed, { from, to, back }) {
  const [first, last] = (back ? [to, from] : [from, to]).map((id) => placed.get(id));
  const stops = [first];
  for (let rank = first.rank + 1; rank < last.rank; rank++) {
    const id = `\n${rank} ${back} ${last.id}`;
    if (!placed.has(id))
      placed.set(id, { lane: true, rank, breadth: LANE_BREADTH, before: new Set(), after: new Set() });
    stops.push(placed.get(id));
  }
  stops.push(last);
  stops.slice(1).forEach((stop, at) => {
    stop.before.add(stops[at]);
    stops[at].after.add(stop);
  });
  return stops;
}

/** Move a rank's nodes towards their neighbours on one side, which also untangles the edges. */
function pull(rank, side, gap, freedom) {
  const mean = (others) => [...others].reduce((sum, other) => sum + other.centre, 0) / others.size;
  const wishes = new Map(rank.map((node) => [node, node[side].size ? mean(node[side]) : node.centre]));
  rank.sort((a, b) => wishes.get(a) - wishes.get(b));
  spread(rank, (node) => freedom * wishes.get(node), gap);
}

/** As near to their wishes as nodes can be, in order and without overlap: those that collide move as a block. */
function spread(rank, wishOf, gap) {
  const blocks = [];
  const shift = ({ nodes, sum }) => sum / nodes.length;
  let offset = 0;
  for (const node of rank) {
    node.centre = offset + node.breadth / 2;
    offset += node.breadth + gap;
    let block = { nodes: [node], sum: wishOf(node) - node.centre };
    while (blocks.length && shift(blocks.at(-1)) >= shift(block)) {
      const previous = blocks.pop();
      block = { nodes: [...previous.nodes, ...block.nodes], sum: previous.sum + block.sum };
    }
    blocks.push(block);
  }
  for (const block of blocks) for (const node of block.nodes) node.centre += shift(block);
}
