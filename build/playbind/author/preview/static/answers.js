// What Python works out on request: the reply to a call, the cost of each file, and rendered Markdown.

import { queryOf, redraw } from "routes.js";

const MOST_KEPT = 40;
const known = new Map();
let round = 0;
let saved = null;

/** A saved page has no server, and answers from what was written into it. */
export function useSaved(answers) {
  const groups = answers.folders.groups.flatMap(({ files }, at) =>
    files.map((file) => [file, answers.files[at]]),
  );
  saved = {
    ...answers,
    activities: new Map(answers.activities),
    rendered: new Map(answers.rendered),
    files: new Map(groups),
  };
}

export const isSaved = () => saved !== null;
export const isWaiting = () => [...known.values()].some((entry) => entry.isAsked);

/** Each answer may have changed. It still stands until the new one comes, so that nothing flickers. */
export const doubtAnswers = () => round++;

/** The answer, or {error}. Undefined until it has come, and then the view is drawn again. */
export function ask(playbook, name, values) {
  if (saved) return savedAnswer(name, values);
  const url = `${name}.json${queryOf(values)}`;
  const entry = known.get(url) ?? {};
  known.delete(url);
  known.set(url, entry);
  if (known.size > MOST_KEPT) known.delete(known.keys().next().value);
  if (entry.round !== round && !entry.isAsked && !playbook.isOutdated) request(url, entry);
  return entry.value;
}

async function request(url, entry) {
  Object.assign(entry, { round, isAsked: true });
  const before = entry.text;
  try {
    const text = await (await fetch(url, { cache: "no-store" })).text();
    if (text !== before) Object.assign(entry, { value: JSON.parse(text), text });
  } catch {
    entry.text ??= '{"error": "the preview’s server gave no answer; see the terminal in which it runs"}';
    entry.value ??= JSON.parse(entry.text);
  }
  entry.isAsked = false;
  if (entry.text !== before || entry.round !== round) redraw();
  else window.dispatchEvent(new Event("unchanged"));
}

function savedAnswer(name, { id, path: paths = [], activity = "", tool }) {
  let answer;
  if (name === "rendered") answer = saved.rendered.get(id);
  else if (name === "folders") answer = !activity && saved.folders;
  else if (!paths.length) answer = saved.activities.get(activity);
  else if (paths.length === 1 && !activity) answer = saved.files.get(paths[0].replace(/^\.\//, ""));
  if (!answer || tool) return { error: "this saved page does not hold that; run `playbind preview` for it" };
  return answer.text ? { ...answer, text: answer.text.map((at) => saved.texts[at]) } : answer;
}
