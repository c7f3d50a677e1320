// Diagnostics, wherever they are shown, and the page for an address that leads nowhere.

import { counted, h, number, page, visible } from "dom.js";
import { paged } from "lists.js";
import { isError } from "playbook.js";
import { href } from "routes.js";

export function problemBadge(problems) {
  if (!problems.length) return null;
  const severity = problems.some(isError) ? "error" : "warning";
  const label = problemSummary(problems);
  const names = { role: "img", title: label, "aria-label": label };
  return h(`span.badge.${severity}`, names, number(problems.length));
}

export function problemSummary(problems) {
  const errors = problems.filter(isError).length;
  const counts = [
    errors && counted(errors, "error"),
    problems.length > errors && counted(problems.length - errors, "warning"),
  ];
  return counts.filter(Boolean).join(" and ");
}

/** A source line, with the stretch that a problem points at underlined. Columns count code points. */
export function underlined(text, problem) {
  if (!problem?.width) return visible(text);
  const characters = [...text];
  const slice = (start, end) => visible(characters.slice(start, end).join(""));
  const [start, end] = [problem.column - 1, problem.column - 1 + problem.width];
  return [slice(0, start), h(`u.${problem.severity}`, slice(start, end)), slice(end)];
}

export function problemNote(problem, ...where) {
  return h(
    `div.problem.${problem.severity}`,
    h("p", h("strong", `${problem.severity}[${problem.code}]`), " ", visible(problem.message)),
    where,
    h("p.help", visible(problem.help)),
  );
}

/** Each with its place and its line, for use away from the document. */
export function problemList(key, problems, size) {
  const draw = (problem) => {
    const place = `${problem.path}:${problem.line}:${problem.column}`;
    const link = problem.doc
      ? h("a", { href: href("document", problem.doc.id, `:${problem.line}`) }, place)
      : place;
    const line = problem.text ? h("pre", underlined(problem.text, problem)) : null;
    return h("li", problemNote(problem, problem.path ? h("p.place", link) : null, line));
  };
  return paged(h("ul.problems"), key, problems, draw, size);
}

export function problemsView({ problems }) {
  const lead = problems.length
    ? `${problemSummary(problems)}.`
    : "Neither the compiler nor lint has found any.";
  return page("Problems", lead, problemList("problems", problems));
}

export function missingView(playbook, { id = "" }) {
  if (playbook.unreadable.has(id)) {
    const problems = playbook.problems.filter(({ path }) => path === playbook.unreadable.get(id));
    return page(id, "This file cannot be read until you mend this.", problemList("missing", problems));
  }
  const lastPart = (id) => id.split(/[/:]/).at(-1);
  const similar = [...playbook.documents.keys()].filter((other) => lastPart(other) === lastPart(id));
  const link = (address, title) => h("li", h("a", { href: address }, title));
  const links = similar.slice(0, 10).map((other) => link(href("document", other), other));
  const lead = "Nothing is at this address now. It may have been renamed or deleted.";
  return page(id || "Not found", lead, h("ul.onward", links, link(href(), "Go to the playbook")));
}
