// Follow the open document through a writer's edits: a new name, a new heading, or a slip in its YAML.

import { pieces } from "playbook.js";
import { href, replaceAddress } from "routes.js";

const gone = new Map(); // by id, each document that has left since the page was opened
const arrived = new Set(); // the ids of those that have come
let open = null; // the id in the address, and the last playbook that had it

export function noteChanges(before, after) {
  for (const [id, doc] of before.documents) if (!after.documents.has(id)) gone.set(id, doc);
  for (const id of after.documents.keys()) if (!before.documents.has(id) && !gone.has(id)) arrived.add(id);
  for (const id of gone.keys()) if (after.documents.has(id)) gone.delete(id) && arrived.add(id);
}

/**
 * Brings the address up to date. Gives the playbook to draw it from, which is an earlier one while the file
 * cannot be read, and the id that the document had if it has been renamed.
 */
export function followEdits(playbook, { view, id, detail }) {
  if (!["document", "bundle", "graph"].includes(view)) return { shown: playbook };
  const earlier = open && open.id === id ? open : null;
  if (playbook.unreadable.has(id) && earlier) return { shown: { ...earlier.playbook, isOutdated: true } };
  const doc = playbook.documents.get(id) ?? (playbook.unreadable.has(id) ? null : successor(playbook, id));
  if (!doc) return { shown: playbook };
  const old = earlier?.playbook.documents.get(id) ?? gone.get(id);
  const slug =
    view === "document" && old && old.content !== doc.content ? sameSection(old, doc, detail) : detail;
  if (doc.id !== id || slug !== detail) replaceAddress(href(view, doc.id, slug));
  open = { id: doc.id, playbook, renamedFrom: doc.id === id ? earlier?.renamedFrom : id };
  return { shown: playbook, renamedFrom: open.renamedFrom };
}

/** The new document that shares most lines with one that has gone, if that is at least half, as in git. */
function successor(playbook, id) {
  if (!gone.has(id)) return null;
  const linesOf = (doc) => new Set(pieces(doc.json).flatMap(({ text }) => text.split("\n").filter(Boolean)));
  const old = linesOf(gone.get(id));
  const likeness = (doc) => {
    const lines = linesOf(doc);
    const shared = [...lines].filter((line) => old.has(line)).length;
    return doc.json.hash === gone.get(id).json.hash ? 2 : shared / Math.max(lines.size, old.size);
  };
  const candidates = [...arrived].flatMap((one) => playbook.documents.get(one) ?? []);
  const [best] = candidates.map((doc) => ({ doc, share: likeness(doc) })).sort((a, b) => b.share - a.share);
  return best?.share >= 0.5 ? best.doc : null;
}

/** A slug changes with its heading, and also when the same heading is added above it. */
function sameSection(old, doc, slug) {
  const was = pieces(old.json).find((section) => section.slug === slug);
  if (!was) return slug;
  const sections = pieces(doc.json).slice(1);
  const bodyOf = ({ text }) => text.slice(text.indexOf("\n")).trim();
  const tests = [
    (one) => one.slug === slug && bodyOf(one) === bodyOf(was),
    (one) => one.title === was.title && bodyOf(one) === bodyOf(was),
    (one) => one.slug === slug,
    (one) => bodyOf(was) && bodyOf(one) === bodyOf(was),
  ];
  return tests.map((test) => sections.find(test)).find(Boolean)?.slug ?? slug;
}
