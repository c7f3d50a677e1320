// The pieces that a bundle's page and a call's page share: lists of documents, and the agent's text.

import { meter } from "bar.js";
import { copyButton, counted, h, listed, number, percentage, tag, visible, withCode } from "dom.js";
import { mostTokens, paged, sorting } from "lists.js";
import { total } from "playbook.js";
import { problemBadge } from "problems.js";
import { href } from "routes.js";

/** Where a document came from, who gets it, and when. */
export const ownerTags = (doc) =>
  [
    doc.package && tag(`package ${doc.package}`),
    doc.replaces && tag(`replaces ${doc.replaces}`),
    doc.agent_tools.length > 0 && tag(`only for ${listed(doc.agent_tools)}`),
    doc.always && !doc.applies_to.length && tag("always"),
    doc.moment && tag(h("span", withCode(doc.moment))),
    doc.has_checks && tag("has checks"),
    doc.on_request && tag("on request"),
  ].filter(Boolean);

export const requirers = ({ by }) => by.join(", ");

/** A list with its column titles, to be filled with rows. */
export const table = (first, second) =>
  h("ul.card.contents", h("li.titles", h("span", first), h("span.by", second), h("span.last", "Tokens")));

/** A table of documents under `title`. Its second column is called `column`, and holds what `explain` says. */
export function documentTable(key, title, inclusions, column, explain, { withShare = true } = {}) {
  const [control, sorted] = sorting(`sort-${key}`, {
    "Reading order": () => 0,
    Tokens: mostTokens,
    Name: (a, b) => a.id.localeCompare(b.id),
  });
  const largest = inclusions.reduce((most, inclusion) => Math.max(most, inclusion.tokens), 0);
  const sum = total(inclusions);
  const row = (inclusion) => {
    const { doc, slugs, tokens } = inclusion;
    const name = h("a", { href: href("document", doc.id, slugs?.[0]) }, doc.id);
    const notes = [
      (slugs ?? []).map((slug) => (slug === ":" ? "(top)" : `#${slug}`)).join(" "),
      doc.applies_to.join(", "),
    ];
    const detail = notes.filter(Boolean).map((note) => h("code", note));
    return h(
      "li",
      h("span.what", name, problemBadge(doc.problems), ownerTags(doc), detail),
      h("span.by", { "data-column": column }, explain(inclusion)),
      meter(inclusion, largest),
      h("span.tokens", number(tokens)),
      withShare && h("span.part", { title: "Its share of these documents" }, percentage(tokens, sum)),
    );
  };
  return h(
    `section.${key}${withShare ? "" : ".apart"}`,
    h("div.caption", h("h2", title), inclusions.length > 1 && control),
    paged(table("Document", column), key, sorted(inclusions), row),
  );
}

/** Python sends the text cut before each document's header. */
export function replyText({ text, tokens }) {
  const draw = (piece) => {
    const [, header = "", rest] = /^(=== [^\n]* ===(?=\n))?(.*)$/s.exec(piece);
    return [header && h("span.source", visible(header)), visible(rest)];
  };
  const note = h("span", `${counted(tokens, "token")}, with headers and notices`);
  return h(
    "section.card.reply",
    h("div.caption", h("h2", "Agent’s text"), note, copyButton(text.join(""))),
    h("pre.delivered", { "data-scroll": "reply", tabindex: 0 }, text.map(draw)),
  );
}
