// Search the documents' ids, paths and text.

import { ask, canAnswerFor } from "answers.js";
import { counted, h, visible } from "dom.js";
import { paged } from "lists.js";
import { placeholder } from "notices.js";
import { groupOf } from "playbook.js";
import { problemBadge } from "problems.js";
import { callHref, href } from "routes.js";

const [BEFORE, AFTER] = [24, 70]; // characters around a match

export function searchResults(playbook, route, query) {
  const answer = ask(playbook, "texts", {});
  if (!answer?.texts) return placeholder(answer);
  answer.byId ??= new Map(answer.texts.map(([id, text]) => [id, text.normalize()]));
  const textOf = (doc) => answer.byId.get(doc.id) ?? "";
  const words = query.normalize().replaceAll("\\", "/").split(/\s+/);
  const literals = words.map((word) =>
    word.replace(/^\.\/(?=.)/, "").replace(/[$()*+.?[\\\]^{|}/]/g, "\\$&"),
  );
  // A backslash in a path is Windows' way to write a slash, but in the text it is itself.
  const sources = literals.map((literal) => literal.replaceAll("\\/", "[/\\\\]"));
  const patterns = sources.map((source) => new RegExp(source, "iu"));
  const [any, phrase] = [`(${sources.join("|")})`, sources.join("\\s+")].map(
    (source) => new RegExp(source, "iu"),
  );

  const all = [...playbook.documents.values()];
  const byName = all.filter((doc) => patterns.every((word) => word.test(namesOf(doc))));
  const byText = all.filter((doc) =>
    patterns.every((word) => word.test(namesOf(doc)) || word.test(textOf(doc))),
  );
  const results = [...new Set([...byName, ...byText])];

  const marked = (text) => text.split(any).map((piece, at) => (at % 2 ? h("mark", piece) : visible(piece)));
  function result(doc) {
    // The snippet shows a word that the name does not.
    const inText = patterns.find((word) => !word.test(namesOf(doc)));
    const match = inText && (firstMatch(textOf(doc), phrase) ?? firstMatch(textOf(doc), inText));
    const address = href("document", doc.id, match ? `:${match.line}` : null);
    const isHere = route.view === "document" && route.id === doc.id;
    const title = [h(`span.dot.${groupOf(doc)}`), h("span.name", { title: doc.id }, marked(doc.id))];
    const snippet = h("span.snippet", marked(match?.snippet ?? doc.source));
    const link = { href: address, "aria-current": isHere && "page" };
    return h("li", h("a.result", link, title, problemBadge(doc.problems), snippet));
  }
  const isPath = words.length === 1 && /[/.]\w/.test(words[0]) && canAnswerFor(query);
  return h(
    "div",
    h("h2", { role: "status" }, counted(results.length, "result")),
    paged(h("ul"), `search ${query}`, results, result, 50),
    isPath && h("a.offer", { href: callHref({ path: query }) }, `What does an agent get for ${query}?`),
  );
}

const namesOf = (doc) => `${doc.id}\n${doc.source}`;

function firstMatch(text, pattern) {
  const at = text.search(pattern);
  if (at < 0) return null;
  const lines = text.slice(0, at).split("\n");
  const start = lines.at(-1);
  const before = start.length > BEFORE ? `…${start.slice(-BEFORE).replace(/^\S*\s/, "")}` : start;
  const rest = text.slice(at, at + AFTER);
  const snippet = before + (text.length > at + AFTER ? `${rest.replace(/\s+\S*$/, "")}…` : rest);
  return { line: lines.length, snippet: snippet.replace(/\s+/g, " ").toWellFormed() };
}
