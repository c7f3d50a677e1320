// The requirement graph, with a choice of how much of it to see.

import { field, h } from "dom.js";
import { bundleGraph, MOST_NODES, requirementGraph } from "requirement-graph.js";
import { href } from "routes.js";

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
  // In a narrow window the graph scrolls sideways.
  const onreveal = ({ target }) =>
    target.querySelector(".node.focus")?.scrollIntoView({ block: "nearest", inline: "center" });
  return h(
    "div.page",
    { onreveal },
    h("h1", {}, "Graph"),
    h("p.lead", {}, "Each arrow is a requirement. Point at a box, or tab to it, to trace it."),
    h("p.controls", {}, field("around", "Show", options, focus?.id ?? "", show)),
    bundle ? bundleGraph(bundle) : requirementGraph(playbook, focus),
  );
}
