// One bundle: what it holds, and the text that an agent receives.

import { ask, isSaved } from "answers.js";
import { summary } from "bar.js";
import { documentTable, ownerTags, replyText, requirers } from "contents.js";
import { counted, h, page, tag } from "dom.js";
import { placeholder } from "notices.js";
import { isError } from "playbook.js";
import { problemList } from "problems.js";
import { callHref, href } from "routes.js";
import { stepList } from "steps.js";
import { bundleGraph } from "view-graph.js";

export function bundleView(playbook, { id, detail }) {
  const bundle = playbook.bundles.get(id);
  if (!bundle) return null;
  const { kind, doc } = bundle;
  const activity = kind === "activity" ? bundle.name : "";
  // A workflow's model sees one step at a time, and a task's pack adds its contract.
  const isCallable = kind === "activity" || kind === "always";
  function text() {
    const answer = ask(playbook, "call", { activity });
    return placeholder(answer) ?? replyText(answer);
  }
  const tabs = [
    kind === "workflow" && ["steps", "Steps", () => stepList(playbook, bundle)],
    ["documents", "Documents", () => documents(bundle)],
    ["graph", "Graph", () => bundleGraph(bundle)],
    isCallable && ["text", "Agent’s text", text],
  ].filter(Boolean);
  const [chosen, , draw] = tabs.find(([name]) => name === detail) ?? tabs[0];
  function tab([name, title]) {
    const address = href("bundle", id, name);
    return h("a", { id: `tab-${name}`, href: address, "aria-current": name === chosen && "page" }, title);
  }
  const members = new Set([...bundle.inclusions, ...bundle.onDemand].map((inclusion) => inclusion.doc));
  const errors = [...members].flatMap((member) => member.problems.filter(isError));
  return page(
    bundle.name,
    bundle.description,
    h(
      "p.facts",
      doc && [
        tag(kind),
        ownerTags(doc),
        doc.applies_to.length > 0 && tag(`for ${doc.applies_to.join(", ")}`),
      ],
      doc && h("a", { href: href("document", id) }, doc.source),
      isCallable &&
        !(isSaved() && activity) &&
        h("a", { href: callHref({ activity }) }, "Try it with a path"),
    ),
    problemList(`errors ${id}`, errors, 5),
    summary(bundle, `estimated tokens ${counts(playbook, bundle)}`),
    h("nav.tabs", { "aria-label": "Views of this bundle" }, tabs.map(tab)),
    draw(),
  );
}

function counts(playbook, { kind }) {
  if (kind === "workflow") return "of all steps together";
  if (!playbook.onDemand) return "of all its documents";
  return kind === "task" ? "for the files that it may write" : "of its documents, when a call names no paths";
}

function documents({ kind, inclusions, onDemand }) {
  const table = (key, title, rows, options) =>
    rows.length > 0 && documentTable(key, title, rows, "Required by", requirers, options);
  const others = `only for ${kind === "task" ? "other files" : "some paths"}, or at some moments`;
  return [
    table("delivers", counted(inclusions.length, "document"), inclusions),
    table("on-demand", `Not counted: ${counted(onDemand.length, "document")} ${others}`, onDemand, {
      withShare: false,
    }),
  ];
}
