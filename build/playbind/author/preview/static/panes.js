// The ways to show a document. Each gives [slug, children] for every run of one section's text.

import { h, number, visible, withCode } from "dom.js";
import { problemNote, underlined } from "problems.js";

// An element for each line makes a browser crawl on a huge file, so the rest of a long run is plain text.
const MOST_LINES = 5000;

const linesOf = (text) => text.replace(/\n$/, "").split("\n");

/** `draw` each of a pane's first lines. Those that it has no room for are joined. */
function lineDrawer(draw) {
  let left = MOST_LINES;
  return (lines, ...context) => {
    const count = Math.max(left, 0);
    left -= lines.length;
    const rest = left < 0 && h("div.rest", lines.slice(count).join("\n"));
    return [lines.slice(0, count).map((line, at) => draw(line, at, ...context)), rest];
  };
}

/** Whether an example is what its mark says. If not, the compiler's error says why. */
export const holds = ({ is_bad, breaches, failure }) => !failure && is_bad === breaches.length > 0;

function exampleNote({ breaches }) {
  const verdict = breaches.length ? `Breaks a check, as it should: ${breaches[0]}.` : "Breaks no check.";
  return h("div.problem.success", withCode(verdict));
}

export function markdownPane(doc, { json, examples }, sections) {
  const frontMatterLines = json.front_matter_text.split("\n").length - 1;
  const waiting = Map.groupBy(doc.problems, ({ line }) => line);
  const verdicts = Map.groupBy(examples.filter(holds), ({ line }) => line);
  const draw = lineDrawer((text, at, section) => {
    const line = section.line + at;
    const problems = waiting.get(line) ?? [];
    waiting.delete(line);
    const style = line <= frontMatterLines ? ".quiet" : at === 0 && section.slug !== null ? ".heading" : "";
    const row = h(`div.line${style}`, { "data-line": line }, underlined(text, problems[0]));
    return [row, problems.map((problem) => problemNote(problem)), verdicts.get(line)?.map(exampleNote)];
  });
  const chunks = sections
    .filter(({ text }) => text)
    .map((section) => [section.slug, draw(linesOf(section.text), section)]);
  const unplaced = [...waiting.values()]
    .flat()
    .map((problem) => problemNote(problem, h("p.place", `line ${number(problem.line)}`)));
  return unplaced.length ? [[null, unplaced], ...chunks] : chunks;
}

export function jsonPane(json) {
  const draw = lineDrawer((line) => {
    const [, indent, key = "", value] = /^( *)("(?:[^"\\]|\\.)*": )?(.*)$/s.exec(line);
    // As a margin, the indent also holds for the wrapped part of a long line.
    const style = { marginLeft: `${indent.length}ch` };
    return h(
      "div.pair",
      { style },
      h("span.quiet", key),
      h(value[0] === '"' ? "span.string" : "span", visible(value)),
    );
  });
  const chunks = [{ slug: null, lines: [] }];
  const lines = JSON.stringify(json, null, 2).split("\n");
  let inSections = false; // front matter comes earlier, and may have keys of any name
  lines.forEach((line, at) => {
    inSections ||= line.startsWith('  "sections": ');
    // A section opens with "{", then its title, then its slug.
    const slug = inSections && /^ *"slug": (".*"),$/s.exec(lines[at + 2] ?? "");
    if (slug) chunks.push({ slug: JSON.parse(slug[1]), lines: [] });
    chunks.at(-1).lines.push(line);
  });
  return chunks.map(({ slug, lines }) => [slug, draw(lines)]);
}

/** The first part is the header. */
export function agentPane([header, ...parts]) {
  if (!header) return [[null, h("p.empty", "Nothing here reaches an agent.")]];
  const draw = lineDrawer((text, at, style) => h(at ? "div.line" : `div.line${style}`, visible(text)));
  return [
    [null, draw(linesOf(header[1]), ".source")],
    ...parts
      .filter(([, text]) => text)
      .map(([slug, text]) => [slug, draw(linesOf(text), slug === null ? "" : ".heading")]),
  ];
}

/** The one place where the page takes HTML. Python made it, and escaped all that the document holds. */
export function renderedPane(sections) {
  return sections.map(([slug, html]) => {
    const prose = h("div.prose");
    prose.innerHTML = html;
    const walker = document.createTreeWalker(prose, NodeFilter.SHOW_TEXT);
    const texts = [];
    while (walker.nextNode()) texts.push(walker.currentNode);
    for (const text of texts) {
      const pieces = visible(text.data);
      if (pieces.length > 1) text.replaceWith(...pieces);
    }
    return [slug, prose];
  });
}
