// Every diagnostic of the compiler and of lint, errors first.

import { h } from "dom.js";
import { problemList, problemSummary } from "problems.js";

export function problemsView({ problems }) {
  const lead = problems.length
    ? `${problemSummary(problems)}.`
    : "Neither the compiler nor lint has found any.";
  return h("div.page", {}, h("h1", {}, "Problems"), h("p.lead", {}, lead), problemList("problems", problems));
}
