// A snapshot from the server, indexed for the views.

/** Where a bundle's tokens go, in the order that the bars show. */
export const GROUPS = {
  always: "Stable prefix",
  rule: "Rules",
  product: "Product",
  architecture: "Architecture",
  tool: "Tools",
  memory: "Memory",
  note: "Notes",
  entry: "Entry point",
  headers: "Headers and notices",
};
export const ENTRY_KINDS = { activity: "Activities", task: "Tasks", workflow: "Workflows" };

export const groupOf = (doc) => (doc.kind in ENTRY_KINDS ? "entry" : doc.kind);
export const total = (items) => items.reduce((sum, item) => sum + item.tokens, 0);

export function indexSnapshot(index) {
  const documents = new Map(
    index.documents.map((doc) => [doc.id, { ...doc, requiredBy: [], bundles: [], problems: [] }]),
  );
  for (const doc of documents.values())
    for (const id of doc.requires) documents.get(id).requiredBy.push(doc.id);

  const bySource = new Map([...documents.values()].map((doc) => [doc.source, doc]));
  const problems = index.diagnostics.map((problem) => ({ ...problem, doc: bySource.get(problem.path) }));
  for (const problem of problems) problem.doc?.problems.push(problem);

  const bundles = new Map();
  for (const raw of index.bundles) {
    const all = withDocuments(documents, raw.inclusions);
    const inclusions = all.filter((inclusion) => inclusion.comes);
    const doc = documents.get(raw.id);
    const bundle = {
      ...raw,
      doc,
      description: doc?.description ?? "What a call gets if it names no activity.",
      inclusions,
      onDemand: all.filter((inclusion) => !inclusion.comes),
      tokens: total(inclusions),
    };
    for (const member of new Set(all.map((inclusion) => inclusion.doc))) member.bundles.push(bundle);
    bundles.set(raw.id, bundle);
  }
  const { project: name, state, tools, on_demand: onDemand } = index;
  const [unreadable, renamed] = [new Map(index.unreadable), new Map(index.renamed)];
  return { name, state, tools, onDemand, documents, unreadable, renamed, bundles, problems };
}

/** An answer may be of another moment than the snapshot, and name a document that this lacks. */
export function withDocuments(documents, inclusions) {
  return inclusions.flatMap((inclusion) => {
    const doc = documents.get(inclusion.id);
    return doc ? { ...inclusion, doc, group: inclusion.prefix ? "always" : groupOf(doc) } : [];
  });
}

export const isError = (problem) => problem.severity === "error";
export const activitiesOf = (playbook) =>
  [...playbook.bundles.values()].filter(({ kind }) => kind === "activity");

/** A document's Markdown, put together by the mirror law: one piece for each section, after the preamble. */
export function pieces(json) {
  const own = (node) =>
    node.blocks
      .flatMap((block) => block.items ?? block)
      .map((leaf) => leaf.text)
      .join("");
  const walk = (section) => [
    { ...section, text: section.text + own(section) },
    ...section.sections.flatMap(walk),
  ];
  return [{ slug: null, line: 1, text: json.front_matter_text + own(json) }, ...json.sections.flatMap(walk)];
}
