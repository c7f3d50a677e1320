// Which folders of the repository cost most, as a picture and as a list.

import { ask, isSaved } from "answers.js";
import { meter } from "bar.js";
import { table } from "contents.js";
import { counted, h, number, page, section } from "dom.js";
import { folderMap, folderTree, typicalOf } from "folder-map.js";
import { mostTokens, paged } from "lists.js";
import { placeholder } from "notices.js";
import { callHref, href, queryOf, redraw } from "routes.js";
import { callerFields, callerOf } from "view-call.js";

const MOST_NAMED = 6;
const trees = new WeakMap();

// The map is laid out for one width.
let drawnAt;
window.addEventListener("resize", () => {
  if (document.querySelector(".map") && Math.abs(window.innerWidth - drawnAt) > 40) redraw();
});

const linksFor = (caller) => ({
  folder: (path, changed) => href("folders", path || null) + queryOf({ ...caller, ...changed }),
  file: (path) => callHref({ path, ...caller }),
});

export function foldersView(playbook, { id: path = "", query }) {
  const caller = callerOf(query);
  const links = linksFor(caller);
  const fields = callerFields(playbook, caller, (changed) => (location.hash = links.folder(path, changed)));
  return page(
    "Folders",
    "The estimated tokens that an agent gets when it names one file. Choose a folder for more.",
    h(
      "div.controls.spread",
      breadcrumbs(playbook.name, path, links),
      !isSaved() && h("span.controls", fields),
    ),
    folderCosts(playbook, caller, path),
  );
}

/** The map and the table. */
export function folderCosts(playbook, caller = {}, path = "") {
  const answer = ask(playbook, "folders", caller);
  return placeholder(answer) ?? costs(answer, path, linksFor(caller));
}

function breadcrumbs(project, path, links) {
  const names = path.split("/").filter(Boolean);
  const crumb = (name, at) => {
    const address = links.folder([...names.slice(0, at), ""].join("/"));
    return [at > 0 && " / ", h("a", { href: address, "aria-current": at === names.length && "page" }, name)];
  };
  return h("nav.breadcrumbs", { "aria-label": "Folder" }, [project, ...names].map(crumb));
}

function costs(answer, path, links) {
  if (!trees.has(answer)) trees.set(answer, folderTree(answer.groups));
  const names = path.split("/").filter(Boolean);
  const top = names.reduce((folder, name) => folder?.children.get(name), trees.get(answer));
  if (!top?.files) return h("p.empty", "The repository has no files here.");
  const groups = answer.groups
    .map((group) => ({ ...group, files: group.files.filter((file) => file.startsWith(top.path)) }))
    .filter((group) => group.files.length)
    .sort(mostTokens);
  const [most, least] = [groups[0].tokens, groups.at(-1).tokens];
  drawnAt = window.innerWidth;
  const width = Math.min(document.getElementById("view").clientWidth, 1200) - 40;
  const list = table("Files that get the same reply", "Rules for them");
  list.classList.add("groups");
  const title = groups.length > 1 ? "Costliest first" : "Every file here costs the same";
  const rows = paged(list, "groups", groups, (group) => row(group, most, links), 25);
  return [folderMap(top, [least, most], links, width), section(title, null, rows)];
}

function row({ files, tokens, documents }, most, links) {
  // The files are sorted, so the first and the last have in common what all have.
  const [first, last] = [files[0], files.at(-1)].map((file) => file.split("/"));
  const depth = first.findIndex((name, at) => name !== last[at]);
  const place = depth < 0 ? files[0] : `${first.slice(0, depth).join("/") || "."}/`;
  const typical = typicalOf(files);
  const example = `${counted(files.length, "file")}, such as ${typical.split("/").at(-1)}`;
  const named = documents
    .slice(0, MOST_NAMED)
    .map((id, at) => [at > 0 && ", ", h("a", { href: href("document", id) }, id)]);
  const rest = documents.length > MOST_NAMED && ` and ${number(documents.length - MOST_NAMED)} more`;
  return h(
    "li",
    h(
      "span.what",
      h("a", { href: links.file(typical) }, place),
      files.length > 1 && h("span.quiet", example),
    ),
    h("span.by", { "data-column": "Rules" }, named.length ? [named, rest] : "none of their own"),
    meter({ group: "rule", tokens }, most),
    h("span.tokens", number(tokens)),
  );
}
