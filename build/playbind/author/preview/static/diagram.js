// Draw a laid-out graph as SVG. Pointing at a node brings out all that leads to it and from it.

import { h } from "dom.js";
import { layout } from "layout.js";

const MARGIN = 20;
const GAP = 6;
const ruler = document.createElement("canvas").getContext("2d");

/** The width of a label, in the font that the diagram's styles set. */
export function textWidth(text) {
  ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler.measureText(text).width);
}

/**
 * `nodes` are {id, width, height, href, title, style, draw(width)}, and `edges` {from, to, style}.
 * Ranks run to the right.
 */
export function diagram(label, nodes, edges) {
  const sized = nodes.map((node) => ({ ...node, breadth: node.height }));
  const { ranks, edges: routed, breadth } = layout(sized, edges, GAP);

  let length = 0;
  let rankGap = 0;
  for (const rank of ranks) {
    const depth = Math.max(...rank.map((node) => node.width ?? 0));
    for (const node of rank) {
      node.start = length + rankGap;
      node.end = node.start + depth;
      node.width = depth;
    }
    length += rankGap + depth;
    // The more edges leave a rank, the more room they get to fan out in.
    const leaving = rank.reduce((count, node) => count + node.after.size, 0);
    rankGap = Math.min(44 + 3 * leaving, 190);
  }

  const drawn = ranks.flat().filter((node) => !node.lane);
  const boxes = new Map(drawn.map((node) => [node.id, box(node)]));
  const lines = new Map(routed.map((edge) => [edge, line(edge)]));
  const [width, height] = [length + 2 * MARGIN, breadth + 2 * MARGIN];
  const size = { viewBox: "0 0 8 8", markerWidth: 7, markerHeight: 7, markerUnits: "userSpaceOnUse" };
  const tip = { refX: 8, refY: 4, orient: "auto-start-reverse" };
  const arrow = h("marker", { id: "arrow", ...size, ...tip }, h("path", { d: "M0 0L8 4L0 8z" }));
  const picture = h(
    "svg",
    // It shrinks a little to fit, and past that it scrolls.
    {
      viewBox: `${-MARGIN} ${-MARGIN} ${width} ${height}`,
      role: "group",
      "aria-label": label,
      style: { minWidth: `${0.8 * width}px`, maxWidth: `${width}px` },
    },
    h("defs", arrow),
    [...lines.values()],
    [...boxes.values()],
  );
  traceOnAttention(picture, boxes, lines);
  return h("div.card.diagram", { "data-scroll": "diagram" }, picture);
}

function box(node) {
  const corner = [node.start, node.centre - node.breadth / 2];
  return h(
    `${node.href ? "svg:a" : "g"}.node.${node.style}`,
    { href: node.href, transform: `translate(${corner})` },
    h("title", node.title),
    h("rect.frame", { width: node.width, height: node.height, rx: 6 }),
    node.draw(node.width),
  );
}

function line({ route, back, style }) {
  // An edge that runs back keeps to one side, clear of those that run forward between the same nodes.
  const across = (stop) => stop.centre + (back ? stop.breadth / 4 : 0);
  let d = `M${route[0].end},${across(route[0])}`;
  route.slice(1).forEach((stop, at) => {
    const middle = (route[at].end + stop.start) / 2;
    d += `C${middle},${across(route[at])} ${middle},${across(stop)} ${stop.start},${across(stop)}`;
    if (stop.lane) d += `L${stop.end},${across(stop)}`;
  });
  const tip = back ? "marker-start" : "marker-end";
  return h(`path.edge${style ? `.${style}` : ""}`, { d, [tip]: "url(#arrow)" });
}

function traceOnAttention(picture, boxes, lines) {
  function trace(id) {
    const lit = new Set([boxes.get(id)]);
    for (const near of ["from", "to"]) {
      const far = near === "from" ? "to" : "from";
      const reached = new Set([id]);
      for (const at of reached) {
        for (const [edge, element] of lines) {
          if (edge[near] !== at) continue;
          reached.add(edge[far]);
          lit.add(element).add(boxes.get(edge[far]));
        }
      }
    }
    picture.classList.toggle("tracing", id !== undefined);
    for (const element of [...boxes.values(), ...lines.values()])
      element.classList.toggle("lit", lit.has(element));
  }
  for (const [id, element] of boxes) {
    for (const event of ["pointerenter", "focus"]) element.addEventListener(event, () => trace(id));
    for (const event of ["pointerleave", "blur"]) element.addEventListener(event, () => trace());
  }
}
