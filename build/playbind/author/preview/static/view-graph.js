// The graph of `requires`: all of it, the part around one document, or what one bundle holds.

import { diagram, textWidth } from "diagram.js";
import { field, h, number, page, shortened } from "dom.js";
import { groupOf, isError, total } from "playbook.js";
import { href } from "routes.js";

/** More boxes than this are a wall, not a picture. */
const MOST_NODES = 120;
const ALWAYS = "\nalways";

export function graphView(playbook, { id }) {
  const entries = [...playbook.bundles.values()].flatMap((bundle) => bundle.doc ?? []);
  const fits = playbook.documents.size <= MOST_NODES;
  const focus =
    playbook.documents.get(id) ??
    (fits ? undefined : (entries[0] ?? playbook.documents.values().next().value));
  const docs = new Set([...(focus ? [focus] : []), ...entries]);
  const options = [...(fits ? [["", "Everything"]] : []), ...[...docs].map((doc) => [doc.id, doc.id]).sort()];
  const show = (id) => (location.hash = href("graph", id));
  const bundle = playbook.bundles.get(focus?.id);
  const view = page(
    "Graph",
    "Each arrow is a requirement. Point at a box, or tab to it, to trace it.",
    h("p.controls", field("around", "Show", options, focus?.id ?? "", show)),
    bundle ? bundleGraph(bundle) : requirementGraph(playbook, focus),
  );
  // In a narrow window the graph scrolls sideways.
  view.addEventListener("reveal", () =>
    view.querySelector(".node.focus")?.scrollIntoView({ block: "nearest", inline: "center" }),
  );
  return view;
}

function requirementGraph(playbook, focus) {
  const docs = focus
    ? nearest(focus, ["requires", "requiredBy"], playbook.documents)
    : [...playbook.documents.values()];
  const box = (doc) => {
    const bundle = playbook.bundles.get(doc.id);
    const address = href(bundle ? "bundle" : "document", doc.id);
    return node(doc, bundle?.name ?? doc.id, (bundle ?? doc).tokens, address, doc === focus && "focus");
  };
  const hint = "A figure is the estimated tokens of a whole document, or of an entry point’s bundle.";
  return graph(docs, box, hint, true);
}

/** Each figure is what the document costs in this bundle, which may hold only some of its sections. */
export function bundleGraph(bundle) {
  const held = Map.groupBy([...bundle.inclusions, ...bundle.onDemand], (inclusion) => inclusion.doc);
  const byId = new Map([...held.keys()].map((doc) => [doc.id, doc]));
  const docs = new Set([...(bundle.doc ? nearest(bundle.doc, ["requires"], byId) : []), ...held.keys()]);
  const box = (doc) => {
    const own = held.get(doc);
    const isExcerpt = own.every((inclusion) => inclusion.slugs);
    const address = href("document", doc.id, isExcerpt ? own[0].slugs[0] : null);
    const style = doc === bundle.doc ? "focus" : !own[0].comes && "later";
    return node(doc, doc.id, total(own), address, style, isExcerpt ? " (excerpt)" : "");
  };
  const later = bundle.onDemand.length ? " A dashed box comes only for some paths or moments." : "";
  const hint = `A figure is the estimated tokens that a document costs in this bundle.${later}`;
  return graph([...docs], box, hint, bundle.kind !== "workflow");
}

/** `wanted` are in the order of their importance. */
function graph(wanted, box, hint, withAlways) {
  const docs = wanted.slice(0, MOST_NODES).sort((a, b) => (a.id < b.id ? -1 : 1));
  if (!docs.length) return h("p.empty", "There are no documents yet.");
  const ids = new Set(docs.map((doc) => doc.id));
  const nodes = docs.map(box);
  const edges = docs.flatMap((doc) =>
    doc.requires.filter((id) => ids.has(id) && id !== doc.id).map((to) => ({ from: doc.id, to })),
  );
  const always = docs.filter((doc) => withAlways && doc.always);
  if (always.length) {
    const draw = () => h("text", { x: 10, y: 16 }, "always");
    const size = { width: 70, height: 24 };
    nodes.unshift({ id: ALWAYS, leads: true, style: "always", title: "always: true", draw, ...size });
    edges.push(...always.map((doc) => ({ from: ALWAYS, to: doc.id, style: "dashed" })));
  }
  const cut =
    wanted.length > docs.length &&
    ` These are the nearest ${docs.length} of ${number(wanted.length)} documents.`;
  return h("div", h("p.hint", hint, cut), diagram("Which document requires which", nodes, edges));
}

/** What is reached from a document in these directions, nearest first. */
function nearest(focus, directions, documents) {
  const distances = new Map();
  for (const direction of directions) {
    const reached = new Map([[focus, 0]]);
    for (const [doc, distance] of reached) {
      distances.set(doc, distance);
      for (const next of doc[direction].map((id) => documents.get(id)))
        if (next && !reached.has(next)) reached.set(next, distance + 1);
    }
  }
  return [...distances.keys()].sort((a, b) => distances.get(a) - distances.get(b));
}

function node(doc, name, tokens, address, style, remark = "") {
  const [label, figure] = [shortened(name, 56) + remark, number(tokens)];
  const hasErrors = doc.problems.some(isError);
  return {
    id: doc.id,
    leads: groupOf(doc) === "entry",
    href: address,
    title: `${doc.id}${remark}: ${figure} estimated tokens${hasErrors ? ", with errors" : ""}`,
    style: [groupOf(doc), style, hasErrors && "broken"].filter(Boolean).join("."),
    width: textWidth(label) + textWidth(figure) + 48,
    height: 24,
    draw: (width) => [
      h("rect.swatch", { x: 8, y: 8, width: 8, height: 8, rx: 2 }),
      h("text", { x: 22, y: 16 }, label),
      h("text.quiet", { x: width - 8, y: 16, "text-anchor": "end" }, figure),
    ],
  };
}
