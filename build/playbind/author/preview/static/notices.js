// What a reader must know before trusting the view below, on every page and at every width.

import { counted, h, listed, withCode } from "dom.js";
import { isError } from "playbook.js";
import { problemList } from "problems.js";
import { href } from "routes.js";

const CONNECTION = {
  offline:
    "The preview’s server has stopped, so this page may be out of date. Start it with `playbind preview`.",
  expired:
    "The preview has started again, so this page may be out of date. Open the new address that it printed.",
  stalled: "The preview’s server does not answer, so this page may be out of date. Is it suspended?",
};
const LINTING = "Lint is still running, so more problems may appear.";
const DELETED = "This file has been deleted, so the page shows it as it last was.";
const MOST_NAMED = 3;

const notice = (tone, ...children) =>
  h(`div.notice.${tone}`, { role: tone === "error" ? "alert" : "status" }, children);

export function notices(playbook, route, { status, shown, renamedFrom }) {
  return [
    status in CONNECTION && notice("warning", h("p", withCode(CONNECTION[status]))),
    playbook?.state === "linting" && notice("info", h("p", LINTING)),
    shown?.isOutdated && !playbook.unreadable.has(route.id) && notice("warning", h("p", DELETED)),
    playbook && contentNotice(playbook, route, shown),
    renamedFrom && notice("info", h("p", `${renamedFrom} has been renamed to ${route.id}.`)),
  ].filter(Boolean);
}

function contentNotice(playbook, route, shown) {
  const errors = playbook.problems.filter(isError);
  if (playbook.state === "halted") {
    const note = "The project cannot be loaded, so this page shows its last good state.";
    return notice("error", h("p", note), problemList("halted", errors));
  }
  if (shown.isOutdated && playbook.unreadable.has(route.id)) {
    const own = errors.filter(({ path }) => path === playbook.unreadable.get(route.id));
    const note = "This file cannot be read now, so the page shows it as it last was.";
    return notice("error", h("p", note), problemList("outdated", own));
  }
  if (!errors.length || route.view === "problems" || playbook.unreadable.has(route.id)) return null;
  // Such a file may be required, or `always`, or name an activity in its `required_by`: there is no telling.
  const files = [...playbook.unreadable.values()];
  const names = files.length > MOST_NAMED ? counted(files.length, "file") : listed(files);
  const missing = files.length > 0 && `${names} cannot be read, and may be missing from what you see here. `;
  const link = h("a", { href: href("problems") }, counted(errors.length, "error"));
  return notice("error", h("p", missing, "The content has ", link, "."));
}

/** In place of an answer that has not come, or could not be given. Null for any other. */
export function placeholder(answer) {
  if (!answer) return h("p.empty", "Working it out…");
  if (!answer.error) return null;
  const sentence = `${answer.error[0].toUpperCase()}${answer.error.slice(1)}.`;
  return h("p.problem.warning.refusal", { role: "status" }, withCode(sentence));
}
