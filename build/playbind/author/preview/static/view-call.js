// Try a call: what an agent is sent or refused for some paths, an activity, a command, an edit or a failure.

import { ask, isSaved } from "answers.js";
import { summary } from "bar.js";
import { documentTable, replyText, requirers } from "contents.js";
import { counted, field, h, listed, number, page, tag, visible } from "dom.js";
import { placeholder } from "notices.js";
import { activitiesOf, total, withDocuments } from "playbook.js";
import { callHref, currentRoute, href, redraw, replaceAddress } from "routes.js";

const TYPING_PAUSE_MS = 150;
const MOST_SUGGESTIONS = 20;
const LEAD = "What is an agent sent, and what is it refused? Nothing that you type here is run or written.";
const SAVED_LEAD =
  "What does an agent get? This saved page can answer for one existing file, or for one activity.";
// Each with its label and an example.
const MOMENTS = {
  command: ["Shell command", "git commit"],
  edit: ["Text that an edit adds to those files", 'print("started")'],
  failure: ["Output of a failed command", "ECONNREFUSED"],
};
const AS_TYPED = { spellcheck: "false", autocomplete: "off", autocapitalize: "off" };

export const callerOf = (query) => ({ activity: query.get("activity") ?? "", tool: query.get("tool") ?? "" });
const momentsFrom = (read) =>
  Object.fromEntries(Object.keys(MOMENTS).map((name) => [name, read(name) ?? ""]));
const callOf = ({ query }) => ({
  path: query.getAll("path"),
  ...callerOf(query),
  ...momentsFrom((name) => query.get(name)),
});
let form = null;

export function callView(playbook, route) {
  const call = callOf(route);
  const isSame = form?.page.isConnected && form.address === callHref(call);
  if (!isSame) form = newForm(call);
  form.playbook = playbook;
  const [activity, tool] = callerFields(playbook, call, change);
  form.fields.replaceChildren(activity, tool);
  // A saved page has no answer for a path together with an activity, nor any for a tool.
  form.paths.parentNode.hidden = isSaved() && call.activity && !call.path.length;
  activity.hidden = isSaved() && !call.activity && call.path.length > 0;
  tool.hidden = isSaved() && !call.tool;
  form.command.textContent = commandFor(call);
  suggest();
  const answer = ask(playbook, "call", call);
  form.result.setAttribute("aria-busy", !answer);
  // The last reply stays until the next has come, so that the page does not jump with each key.
  if (answer) form.result.replaceChildren(placeholder(answer) ?? h("div", reply(playbook, call, answer)));
  return form.page;
}

/** The lists of activities and of tools. `onchange` gets {activity} or {tool}. */
export function callerFields(playbook, caller, onchange) {
  function list(key, label, none, names) {
    // What the address names stays in the list even if it has gone, so that the list tells the truth.
    const options = [...new Set(["", ...names, caller[key]])].map((name) => [name, name || none]);
    return field(key, label, options, caller[key], (name) => onchange({ [key]: name }));
  }
  const activities = activitiesOf(playbook).map(({ name }) => name);
  return [
    list("activity", "Activity", "None", activities),
    list("tool", "Agent tool", "Any", playbook.tools),
  ];
}

function newForm(call) {
  const typed = isSaved() && call.path.length ? call.path : [...call.path, ""];
  const paths = h("div.paths", typed.map(pathBox));
  const [fields, command, result] = [h("p.controls"), h("code.command"), h("div.outcome")];
  const suggestions = h("datalist", { id: "files" });
  const momentBox = ([id, [label, placeholder]]) =>
    h("label", label, h("textarea", { id, placeholder, rows: 2, ...AS_TYPED, oninput }, call[id]));
  const question = h(
    "div.card.question",
    h("div", h("label", { for: "path-0" }, "Paths, from the project root"), paths),
    !isSaved() && h("div.moments", Object.entries(MOMENTS).map(momentBox)),
    suggestions,
    fields,
    command,
  );
  const view = page("Try a call", isSaved() ? SAVED_LEAD : LEAD, question, result);
  return { page: view, paths, fields, command, result, suggestions, address: callHref(call) };
}

function pathBox(value, at) {
  const placeholder = at ? "Another path" : "src/app.py";
  const names = { id: `path-${at}`, list: "files", "aria-label": `Path ${at + 1}`, placeholder };
  return h("input", { type: "text", value, ...names, ...AS_TYPED, oninput, onfocus: suggest });
}

function oninput() {
  const { paths } = form;
  if (paths.lastElementChild.value && !isSaved()) paths.append(pathBox("", paths.childElementCount));
  clearTimeout(form.timer);
  form.timer = setTimeout(() => paths.isConnected && change({}), TYPING_PAUSE_MS);
}

function change(values) {
  const path = [...form.paths.children].map((box) => box.value.trim()).filter(Boolean);
  const moments = momentsFrom((name) => document.getElementById(name)?.value);
  form.address = callHref({ ...callOf(currentRoute()), path, ...moments, ...values });
  replaceAddress(form.address);
  redraw();
}

/** Offer the repository's files that hold what is typed in the box with the focus. */
function suggest() {
  const box = document.activeElement;
  if (!form.paths.contains(box)) return;
  const typed = box.value.trim().toLowerCase();
  const files = (ask(form.playbook, "folders", {})?.groups ?? []).flatMap((group) => group.files);
  const matching = files.filter((file) => file.toLowerCase().includes(typed) && file !== box.value);
  const shortest = matching.sort((a, b) => a.length - b.length).slice(0, MOST_SUGGESTIONS);
  form.suggestions.replaceChildren(...shortest.map((value) => h("option", { value })));
}

function commandFor({ activity, ...options }) {
  const quoted = (word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const words = Object.entries(options).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value ? [`--${name}`, value] : [])),
  );
  return ["playbind get", ...[activity, ...words].filter(Boolean).map(quoted)].join(" ");
}

function reply(playbook, call, answer) {
  const inclusions = withDocuments(playbook.documents, answer.inclusions);
  const leftOut = withDocuments(playbook.documents, answer.left_out);
  const tokens = Math.max(0, answer.tokens - total(inclusions));
  const headers = { group: "headers", id: "Headers and notices", tokens };
  function because({ cause, by }) {
    if (cause === "paths") return call.path.length ? "No path matches its globs" : "The call names no path";
    if (cause === "tool") return "It is for another agent tool";
    if (cause === "sections") return "Only its other sections are required";
    if (cause) return "Its moment has not come";
    return by.length ? `It comes only with ${listed(by)}` : "It comes only when a check of its own is broken";
  }
  const documents = (rows) => counted(new Set(rows.map(({ id }) => id)).size, "document");
  const omitted = `Left out: ${number(total(leftOut))} tokens of ${documents(leftOut)}`;
  return [
    reading(call, answer.paths),
    answer.verdicts?.map(verdict),
    summary({ tokens: answer.tokens, inclusions: [...inclusions, headers] }, "estimated tokens in the reply"),
    inclusions.length > 0 &&
      documentTable("sent", `Sent: ${documents(inclusions)}`, inclusions, "Required by", requirers),
    replyText(answer),
    leftOut.length > 0 &&
      documentTable("left-out", omitted, leftOut, "Because", because, { withShare: false }),
  ];
}

/** What the hook would say before a command or an edit. */
function verdict({ subject, files, rules, refusal, warning, notes }) {
  let [tone, title] = ["success", `No check refuses this ${subject}`];
  if (refusal) [tone, title] = ["error", `This ${subject} is refused`];
  else if (warning) [tone, title] = ["warning", `This ${subject} goes ahead, with a warning`];
  else if (files?.length === 0) [tone, title] = ["info", "Name a file to try the checks on this edit"];
  return h(
    `div.problem.verdict.${tone}`,
    h(
      "p.facts",
      h("strong", title),
      rules.map((id) => h("a", { href: href("document", id) }, id)),
    ),
    [refusal, warning].filter(Boolean).map((text) => h("pre", visible(text))),
    notes.map((note) => h("p", visible(note))),
  );
}

/** How Python understood the paths, which shows a slip at once. */
function reading(call, paths) {
  if (!call.path.length || paths === undefined) return null;
  if (paths === null) {
    const note =
      'These are not all files of the project, so nothing is left out for its globs. To change that, set scoped_rules = "on-demand".';
    return h("p.facts.reading", note);
  }
  const kinds = { files: "file", folders: "folder", globs: "glob", outside: "outside the project" };
  const tags = Object.entries(kinds).flatMap(([key, kind]) =>
    paths[key].map((path) => tag(h("span.quiet", `${kind} `), path || ".")),
  );
  return h("p.facts.reading", "Read as", tags);
}
