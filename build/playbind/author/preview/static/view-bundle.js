// One bundle: what it holds, and the text that an agent receives.

import { ask } from "answers.js";
import { summary } from "bar.js";
import { documentTable, ownerTags, replyText, requirers } from "contents.js";
import { counted, h, tag } from "dom.js";
import { refusal } from "notices.js";
import { isError } from "playbook.js";
import { problemList } from "problems.js";
import { bundleGraph } from "requirement-graph.js";
import { callHref, href } from "routes.js";
import { stepList } from "steps.js";

export function bundleView(playbook, { id, detail }) {
  const bundle = playbook.bundles.get(id);
  if (!bundle) return null;
  const { kind, doc } = bundle;
  const activity = kind === "activity" ? bundle.name : "";
  // A workflow's model sees one step at a time, and a task's pack adds its contract.
  const isCallable = kind === "activity" || kind === "always";
  const tabs = [
    kind === "workflow" && ["steps", "Steps", () => stepList(playbook, bundle)],
    ["documents", "Documents", () => documents(bundle)],
    ["graph", "Graph", () => bundleGraph(bundle)],
    isCallable && ["text", "Agent’s text", () => text(ask(playbook, "call", { activity }))],
  ].filter(Boolean);
  const [chosen, , draw] = tabs.find(([name]) => name === detail) ?? tabs[0];
  const tab = ([name, title]) =>
    h(
      "a",
      { id: `tab-${name}`, href: href("bundle", id, name), "aria-current": name === chosen && "page" },
      title,
    );
  const members = new Set([...bundle.inclusions, ...bundle.onDemand].map((inclusion) => inclusion.doc));
  const errors = [...members].flatMap((member) => member.problems.filter(isError));
  return h(
    "div.page",
    {},
    h("h1", {}, bundle.name),
    h("p.lead", {}, bundle.description),
    h(
      "p.facts",
      {},
      doc && [
        tag(kind),
        ownerTags(doc),
        doc.applies_to.length > 0 && tag(`for ${doc.applies_to.join(", ")}`),
      ],
      doc && h("a", { href: href("document", id) }, doc.source),
      isCallable && h("a", { href: callHref({ activity }) }, "Try it with a path"),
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
  const explain = requirers([...inclusions, ...onDemand], { withAlways: kind !== "workflow" });
  const table = (key, title, rows, options) =>
    rows.length > 0 && documentTable(key, title, rows, "Required by", explain, options);
  const others = kind === "task" ? "for other files" : "only for some paths";
  return [
    table("delivers", counted(inclusions.length, "document"), inclusions),
    table("on-demand", `Not counted: ${counted(onDemand.length, "document")} ${others}`, onDemand, {
      withShare: false,
    }),
  ];
}

function text(answer) {
  if (!answer) return h("p.empty", {}, "Working it out…");
  return answer.error ? refusal(answer) : replyText(answer);
}
