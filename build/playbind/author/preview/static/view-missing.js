// An address that names no document: why not, and where to go from here.

import { h } from "dom.js";
import { problemList } from "problems.js";
import { href } from "routes.js";

export function missingView(playbook, { id = "" }) {
  const page = (lead, ...rest) =>
    h("div.page", {}, h("h1", {}, id || "Not found"), h("p.lead", {}, lead), rest);
  if (playbook.unreadable.has(id)) {
    const problems = playbook.problems.filter(({ path }) => path === playbook.unreadable.get(id));
    return page("This file cannot be read until you mend this.", problemList("missing", problems));
  }
  const lastPart = (one) => one.split(/[/:]/).at(-1);
  const similar = [...playbook.documents.keys()].filter((one) => lastPart(one) === lastPart(id)).slice(0, 10);
  return page(
    "Nothing is at this address now. It may have been renamed or deleted.",
    h(
      "ul.onward",
      {},
      similar.map((one) => h("li", {}, h("a", { href: href("document", one) }, one))),
      h("li", {}, h("a", { href: href() }, "Go to the playbook")),
    ),
  );
}
