// The playbook: a bar for each bundle, all on one scale.

import { bar, extent, figures, legend } from "bar.js";
import { ownerTags } from "contents.js";
import { counted, h, page, section, withCode } from "dom.js";
import { mostTokens, paged, sorting } from "lists.js";
import { ENTRY_KINDS } from "playbook.js";
import { problemBadge, problemSummary } from "problems.js";
import { href } from "routes.js";
import { folderCosts } from "view-folders.js";

const NOTHING_YET =
  "No agent gets anything yet. Write `always: true` in a document’s front matter, or start an activity with `playbind new activity NAME`.";

export function overview(playbook) {
  const bundles = [...playbook.bundles.values()];
  const scale = bundles.reduce((most, bundle) => Math.max(most, extent(bundle)), 0);
  const share = ({ tokens, budget }) => (budget ? tokens / budget : -1);
  const [control, sorted] = sorting("sort-bundles", {
    Name: () => 0,
    Tokens: mostTokens,
    "Share of budget": (a, b) => share(b) - share(a),
  });
  const sections = Object.entries({ always: "Any work", ...ENTRY_KINDS }).map(([kind, title]) => {
    const ofKind = sorted(bundles.filter((bundle) => bundle.kind === kind));
    const unit = `estimated tokens${ofKind.some((bundle) => bundle.budget) ? " / budget" : ""}`;
    const list = paged(h("ul.card.bundles"), kind, ofKind, (bundle) => row(bundle, scale));
    return ofKind.length > 0 && section(title, h("span", unit), list);
  });
  const problems = playbook.problems.length
    ? h("a", { href: href("problems") }, problemSummary(playbook.problems))
    : "no problems";
  const onDemand = bundles.some((bundle) => bundle.onDemand.length) && [
    " The figures leave out the rules that come only for some paths or moments: ",
    h("a", { href: href("call") }, "try a call"),
    ", or see ",
    h("a", { href: href("folders") }, "which folders cost most"),
    ".",
  ];
  const hasPathRules = bundles.some((bundle) => bundle.onDemand.some(({ doc }) => doc.applies_to.length));
  return page(
    "Playbook",
    [`${counted(playbook.documents.size, "document")}, with `, problems, ".", onDemand],
    h(
      "div.controls.spread",
      legend(bundles.flatMap((bundle) => bundle.inclusions)),
      bundles.length > 2 && control,
    ),
    sections,
    // With no entry point, paths are all that makes one call differ from another.
    hasPathRules &&
      bundles.every((bundle) => !bundle.doc) &&
      section("For one file, by folder", null, folderCosts(playbook)),
    !bundles.length && h("p.empty", withCode(NOTHING_YET)),
  );
}

function row(bundle, scale) {
  const problems = [...new Set(bundle.inclusions.flatMap((inclusion) => inclusion.doc.problems))];
  const about = h(
    "div.about",
    h("h3", bundle.name, problemBadge(problems), bundle.doc && ownerTags(bundle.doc)),
    h("p", { title: bundle.description }, bundle.description),
  );
  return h("li", h("a", { href: href("bundle", bundle.id) }, about, bar(bundle, scale), figures(bundle)));
}
