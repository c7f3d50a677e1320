// Search the documents' ids, paths and text.

import { counted, h, visible } from "dom.js";
import { paged } from "lists.js";
import { groupOf, pieces } from "playbook.js";
import { problemBadge } from "problems.js";
import { callHref, href } from "routes.js";

const [BEFORE, AFTER] = [24, 70]; // characters around a match

export function searchResults(playbook, route, query) {
  const words = query.normalize().replaceAll("\\", "/").split(/\s+/);
  const literals = words.map((word) =>
    word.replace(/^\.\/(?=.)/, "").replace(/[$()*+.?[\\\]^{|}/]/g, "\\$&"),
  );
  // A backslash in a path is Windows' way to write a slash, but in the text it is itself.
  const sources = literals.map((literal) => literal.replaceAll("\\/", "[/\\\\]"));
  const patterns = sources.map((source) => new RegExp(source, "iu"));
  const [any, phrase] = [`(${sources.join("|")})`, sources.join("\\s+")].map((one) => new RegExp(one, "iu"));

  const all = [...playbook.documents.values()];
  const byName = all.filter((doc) => patterns.every((word) => word.test(namesOf(doc))));
  const byText = all.filter((doc) =>
    patterns.every((word) => word.test(namesOf(doc)) || word.test(textOf(doc))),
  );
  const found = [...new Set([...byName, ...byText])];

  const marked = (text) =>
    text.split(any).map((piece, at) => (at % 2 ? h("mark", {}, piece) : visible(piece)));
  function result(doc) {
    // The snippet shows a word that the name does not.
    const inText = patterns.find((word) => !word.test(namesOf(doc)));
    const match = inText && (firstMatch(doc, phrase) ?? firstMatch(doc, inText));
    const address = href("document", doc.id, match?.slug);
    const isHere = route.view === "document" && route.id === doc.id;
    const title = [h(`span.dot.${groupOf(doc)}`), h("span.name", { title: doc.id }, marked(doc.id))];
    const snippet = h("span.snippet", {}, marked(match?.snippet ?? doc.source));
    const link = h("a.result", { href: address, "aria-current": isHere && "page" }, title);
    link.append(...[problemBadge(doc.problems), snippet].filter(Boolean));
    return h("li", {}, link);
  }
  const isPath = words.length === 1 && /[/.]\w/.test(words[0]);
  return h(
    "div",
    {},
    h("h2", { role: "status" }, counted(found.length, "result")),
    paged(h("ul"), `search ${query}`, found, result, 50),
    isPath && h("a.offer", { href: callHref({ path: query }) }, `What does an agent get for ${query}?`),
  );
}

const namesOf = (doc) => `${doc.id}\n${doc.source}`;

function textOf(doc) {
  const texts = () => pieces(doc.json).map((section) => section.text);
  return (doc.content.searchText ??= texts().join("").normalize());
}

function firstMatch(doc, pattern) {
  for (const section of pieces(doc.json)) {
    const text = section.text.normalize();
    const at = text.search(pattern);
    if (at < 0) continue;
    const lineStart = at && text.lastIndexOf("\n", at - 1) + 1;
    const isCut = at - lineStart > BEFORE;
    const before = isCut
      ? `…${text.slice(at - BEFORE, at).replace(/^\S*\s/, "")}`
      : text.slice(lineStart, at);
    const rest = text.slice(at, at + AFTER);
    const snippet = before + (text.length > at + AFTER ? `${rest.replace(/\s+\S*$/, "")}…` : rest);
    return { slug: section.slug, snippet: snippet.replace(/\s+/g, " ").toWellFormed() };
  }
  return null;
}
