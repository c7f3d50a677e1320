// Try a call: the reply that an agent gets for some paths, a tool and an activity, and what is left out.

import { ask, isSaved } from "answers.js";
import { summary } from "bar.js";
import { callerFields, callerOf } from "call-fields.js";
import { documentTable, replyText, requirers } from "contents.js";
import { counted, h, number, tag } from "dom.js";
import { refusal } from "notices.js";
import { total, withDocuments } from "playbook.js";
import { callHref, currentRoute, redraw, replaceAddress } from "routes.js";

const TYPING_PAUSE_MS = 150;
const MOST_SUGGESTIONS = 20;
const SAVED_NOTE =
  "This is a saved page, so it holds only some answers: each file of the repository alone, and each activity with no path.";

const callOf = ({ query }) => ({ path: query.getAll("path"), ...callerOf(query) });
let form = null;

export function callView(playbook, route) {
  const call = callOf(route);
  const isSame = form?.page.isConnected && form.address === callHref(call);
  if (!isSame) form = newForm(call);
  form.playbook = playbook;
  form.fields.replaceChildren(...callerFields(playbook, call, change));
  form.command.textContent = commandFor(call);
  suggest();
  const answer = ask(playbook, "call", call);
  form.result.setAttribute("aria-busy", !answer);
  // The last reply stays until the next has come, so that the page does not jump with each key.
  if (answer)
    form.result.replaceChildren(h("div", {}, answer.error ? refusal(answer) : reply(playbook, call, answer)));
  return form.page;
}

function newForm(call) {
  const paths = h("div.paths", {}, [...call.path, ""].map(pathBox));
  const [fields, command, result] = [h("p.controls"), h("code.command"), h("div.outcome")];
  const suggestions = h("datalist", { id: "files" });
  const page = h(
    "div.page",
    {},
    h("h1", {}, "Try a call"),
    h(
      "p.lead",
      {},
      "What does an agent get for this file? ",
      isSaved() ? SAVED_NOTE : "Type a file, a folder or a glob.",
    ),
    h(
      "div.card.question",
      {},
      h("label", { for: "path-0" }, "Paths, from the project root"),
      paths,
      suggestions,
      fields,
      command,
    ),
    result,
  );
  return { page, paths, fields, command, result, suggestions, address: callHref(call) };
}

function pathBox(value, at) {
  const placeholder = at ? "Another path" : "src/app.py";
  const spelling = { spellcheck: "false", autocomplete: "off", autocapitalize: "off" };
  const names = { id: `path-${at}`, list: "files", "aria-label": `Path ${at + 1}`, placeholder };
  return h("input", { type: "text", value, ...names, ...spelling, oninput, onfocus: suggest });
}

function oninput() {
  const { paths } = form;
  if (paths.lastElementChild.value && !isSaved()) paths.append(pathBox("", paths.childElementCount));
  clearTimeout(form.timer);
  form.timer = setTimeout(() => paths.isConnected && change({}), TYPING_PAUSE_MS);
}

function change(values) {
  const path = [...form.paths.children].map((box) => box.value.trim()).filter(Boolean);
  form.address = callHref({ ...callOf(currentRoute()), path, ...values });
  replaceAddress(form.address);
  redraw();
}

/** Offer the repository's files that hold what is typed in the box with the focus. */
function suggest() {
  const box = document.activeElement;
  if (!form.paths.contains(box)) return;
  const typed = box.value.trim().toLowerCase();
  const files = (ask(form.playbook, "folders", {})?.groups ?? []).flatMap((group) => group.files);
  const found = files.filter((file) => file.toLowerCase().includes(typed) && file !== box.value);
  const shortest = found.sort((one, other) => one.length - other.length).slice(0, MOST_SUGGESTIONS);
  form.suggestions.replaceChildren(...shortest.map((value) => h("option", { value })));
}

function commandFor({ path, activity, tool }) {
  const quoted = (word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const words = [activity, ...path.flatMap((one) => ["--path", one]), ...(tool ? ["--tool", tool] : [])];
  return ["playbind get", ...words.filter(Boolean).map(quoted)].join(" ");
}

function reply(playbook, call, answer) {
  const inclusions = withDocuments(playbook.documents, answer.inclusions);
  const leftOut = withDocuments(playbook.documents, answer.left_out);
  const headers = {
    group: "headers",
    id: "Headers and notices",
    tokens: Math.max(0, answer.tokens - total(inclusions)),
  };
  const requirerOf = requirers([...inclusions, ...leftOut]);
  const cause = (inclusion) =>
    ({
      paths: call.path.length ? "No path matches its globs" : "The call names no path",
      tool: "It is for another agent tool",
      requirer: `Only ${requirerOf(inclusion)} requires it`,
    })[inclusion.cause] ?? "its moment has not come";
  const spared = `Left out: ${counted(leftOut.length, "document")}, ${number(total(leftOut))} tokens`;
  const besides = leftOut.length ? `, with ${counted(leftOut.length, "document")} left out` : "";
  const sent = `Sent: ${counted(inclusions.length, "document")}`;
  return [
    reading(call, answer.paths),
    summary(
      { tokens: answer.tokens, inclusions: [...inclusions, headers] },
      `estimated tokens in the reply${besides}`,
    ),
    inclusions.length > 0 && documentTable("sent", sent, inclusions, "Required by", requirers(inclusions)),
    replyText(answer),
    leftOut.length > 0 && documentTable("left-out", spared, leftOut, "Because", cause, { withShare: false }),
  ];
}

/** How Python understood the paths, which shows a slip at once. */
function reading(call, paths) {
  if (!call.path.length || paths === undefined) return null;
  if (paths === null) {
    const note =
      'These are not all files of the project, so nothing is left out for its globs. To change that, set scoped_rules = "on-demand".';
    return h("p.facts.reading", {}, note);
  }
  const kinds = { files: "file", folders: "folder", globs: "glob", outside: "outside the project" };
  const tags = Object.entries(kinds).flatMap(([key, kind]) =>
    paths[key].map((path) => tag(h("span.quiet", {}, `${kind} `), path || ".")),
  );
  return h("p.facts.reading", {}, "Read as", tags);
}
