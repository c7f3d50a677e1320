// Where the page's data comes from: the server, or what was written into a saved page.

import { pieces } from "playbook.js";
import { queryOf, redraw } from "routes.js";

const MOST_KEPT = 40;
const PAUSE_MS = 250;
const PATIENCE_MS = 2000;
const known = new Map();
let round = 0;
let saved = null;

/** A saved page has no server, and answers from what was written into it. */
export function useSaved(answers) {
  const groups = answers.folders.groups.flatMap(({ files }, at) =>
    files.map((file) => [file, answers.files[at]]),
  );
  const markdownOf = (json) =>
    pieces(json)
      .map(({ text }) => text)
      .join("");
  saved = {
    ...answers,
    activities: new Map(answers.activities),
    documents: new Map(answers.documents),
    texts: { texts: answers.documents.map(([id, { json }]) => [id, markdownOf(json)]) },
    files: new Map(groups),
  };
}

export const isSaved = () => saved !== null;
export const canAnswerFor = (path) => !saved || !savedAnswer("call", { path: [path] }).error;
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
  // All the texts are too much to fetch at each step, and only a new snapshot can change them.
  const isCurrent = name === "texts" ? entry.playbook === playbook : entry.round === round;
  if (!isCurrent && !entry.isAsked && !playbook.isOutdated) request(url, Object.assign(entry, { playbook }));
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

function savedAnswer(name, { id, path: paths = [], activity = "", ...rest }) {
  let answer;
  if (name === "document") answer = saved.documents.get(id);
  else if (name !== "call") answer = !activity && saved[name];
  else if (!paths.length) answer = saved.activities.get(activity);
  else if (paths.length === 1 && !activity) answer = saved.files.get(paths[0].replace(/^\.\//, ""));
  if (!answer || Object.values(rest).some(Boolean))
    return { error: "this saved page does not hold that; run `playbind preview` for it" };
  return answer.text ? { ...answer, text: answer.text.map((at) => saved.pieces[at]) } : answer;
}

export function unpack(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/**
 * Asking often is cheap on loopback, and holds no connection open for each tab. `onStatus` hears "live",
 * "offline", "expired" once another server has the port, or "stalled" for a server that takes the request
 * and says nothing, as a suspended one does.
 */
export async function follow(onSnapshot, onStatus) {
  let etag = "";
  for (;;) {
    let snapshot = null;
    let status = "offline";
    const patience = setTimeout(() => onStatus("stalled"), PATIENCE_MS);
    try {
      const reply = await fetch("snapshot.json", { headers: { "If-None-Match": etag }, cache: "no-store" });
      if (reply.status === 200) {
        snapshot = await reply.json();
        etag = reply.headers.get("ETag");
      }
      if (reply.status < 400) status = "live";
      if (reply.status === 403) status = "expired";
    } catch {
      // The server has stopped. The page stays as it is.
    }
    clearTimeout(patience);
    onStatus(status);
    // Apart from this loop, so that an error in drawing one snapshot cannot stop the next.
    if (snapshot) queueMicrotask(() => onSnapshot(snapshot));
    const pause = etag ? PAUSE_MS : PAUSE_MS / 5;
    await new Promise((wake) => setTimeout(wake, status === "live" ? pause : 4 * PAUSE_MS));
  }
}
