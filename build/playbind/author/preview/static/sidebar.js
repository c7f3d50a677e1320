// The navigation: the fixed views, the entry points, and the documents by folder or by search.

import { h, number } from "dom.js";
import { paged } from "lists.js";
import { choices } from "place.js";
import { ENTRY_KINDS, groupOf } from "playbook.js";
import { problemBadge } from "problems.js";
import { href } from "routes.js";
import { searchResults } from "search.js";

const LONGEST_OPEN_LIST = 20;

const link = (address, here, label, ...rest) =>
  h("li", h("a", { href: address, "aria-current": here && "page" }, label, rest));

export function navigation(playbook, route, query) {
  const view = (name, title, badge) => link(href(name), route.view === name, h("span.name", title), badge);
  const views = h(
    "ul.views",
    view("", "Playbook"),
    view("call", "Try a call"),
    view("folders", "Folders"),
    view("graph", "Graph"),
    view("problems", "Problems", problemBadge(playbook.problems)),
  );
  return h("div", views, query ? searchResults(playbook, route, query) : documents(playbook, route));
}

function documents(playbook, route) {
  const isHere = (doc) => doc.id === route.id && route.view !== "graph";
  const documentLink = (doc, name, view = "document") =>
    link(
      href(view, doc.id),
      isHere(doc),
      [h(`span.dot.${groupOf(doc)}`), h("span.name", { title: doc.id }, name)],
      problemBadge(doc.problems),
    );

  const entries = Object.entries(ENTRY_KINDS).map(([kind, title]) => {
    const docs = [...playbook.bundles.values()].flatMap((bundle) => (bundle.kind === kind ? bundle.doc : []));
    const draw = (doc) => documentLink(doc, playbook.bundles.get(doc.id).name, "bundle");
    return docs.length > 0 && folder(kind, title, docs, draw, isHere, docs.length <= LONGEST_OPEN_LIST);
  });
  const others = [...playbook.documents.values()].filter((doc) => !playbook.bundles.has(doc.id));
  const folders = Map.groupBy(others, ({ id, scope, package: from }) =>
    scope || from ? `${scope || from}:` : id.slice(0, id.indexOf("/") + 1),
  );
  const group = (title, belongs) => {
    const own = [...folders].filter(([, [first]]) => belongs(first));
    const drawn = own.map(([name, docs]) => {
      // Most scopes have one document, which needs no folder around it.
      if (docs.length === 1 && docs[0].scope) return h("ul", documentLink(docs[0], docs[0].scope));
      const draw = (doc) => documentLink(doc, doc.id.slice(name.length));
      return folder(`/${name}`, name.replace(/:$/, "") || "Top level", docs, draw, isHere, own.length === 1);
    });
    return own.length > 0 && [h("h2", title), drawn];
  };
  return h(
    "div",
    entries.some(Boolean) && h("h2", "Entry points"),
    entries,
    group("Documents", (doc) => !doc.scope && !doc.package),
    group("Scopes", (doc) => doc.scope),
    group("Packages", (doc) => doc.package),
  );
}

/** Filled only once it is open, which keeps thousands of documents cheap. */
function folder(key, title, docs, draw, isHere, openAtFirst) {
  const list = h("ul");
  const fill = () => list.childElementCount || paged(list, `folder ${key}`, docs, draw);
  const open =
    choices.get(`open ${key}`) || docs.some(isHere) || (openAtFirst && !choices.has(`open ${key}`));
  const badge = problemBadge(docs.flatMap((doc) => doc.problems));
  const onclick = () => {
    choices.set(`open ${key}`, !details.open);
    fill();
  };
  const summary = h(
    "summary",
    { onclick },
    h("span.name", { title }, title),
    badge,
    h("span.count", number(docs.length)),
  );
  const details = h("details", { open: open && "" }, summary, list);
  if (open) fill();
  return details;
}
