// One document three ways, side by side. Choosing a section in one pane marks it in all.

import { ask } from "answers.js";
import { ownerTags } from "contents.js";
import { copyButton, counted, field, h, number, page, tag, visible } from "dom.js";
import { followText } from "edits.js";
import { placeholder } from "notices.js";
import { agentPane, holds, jsonPane, markdownPane, renderedPane } from "panes.js";
import { choices, remember } from "place.js";
import { groupOf, pieces } from "playbook.js";
import { currentRoute, href, queryOf, replaceAddress } from "routes.js";

const MOST_LINKS = 12;
const MOST_PROBLEMS = 3;
const TITLES = { markdown: "Markdown", rendered: "Rendered", json: "JSON", agent: "Agent’s text" };

export function documentView(playbook, { id }) {
  const doc = playbook.documents.get(id);
  if (!doc) return null;
  const content = followText(ask(playbook, "document", { id }));
  if (!content?.json) return page(id, doc.description, placeholder(content));
  const { detail, query } = currentRoute();
  const { json, parts, html } = content;
  const sections = pieces(json);
  // No slug holds a colon, so ":12" can name a line, and ":" what stands before the first heading.
  const keyOf = (slug) => slug ?? ":";
  const line = /^:\d+$/.test(detail) ? Number(detail.slice(1)) : null;
  const keys = sections.filter((section) => section.text).map((section) => keyOf(section.slug));

  function pane(name, chunks, ...notes) {
    const draw = ([slug, children]) => h("div.section", { "data-section": keyOf(slug) }, children);
    const takesTurns = html && ["rendered", "json"].includes(name);
    const region = { tabindex: 0, role: "region", "aria-label": TITLES[name], onclick };
    const code = h("div.code", { ...region, "data-scroll": takesTurns ? "middle" : name }, chunks.map(draw));
    const title = takesTurns ? switcher(name) : h("h2", TITLES[name]);
    return h(`section.card.pane.${name}`, h("div.caption", title, notes), code);
  }
  const onclick = ({ target, currentTarget }) => {
    const section = target.closest(".section");
    if (section && !target.closest("a")) choose(section.dataset.section, currentTarget);
  };
  const onstep = ({ detail: step }) => {
    const next = keys[keys.indexOf(chooser.value) + step];
    if (next !== undefined) choose(next);
  };
  const options = sections
    .filter((section) => section.text)
    .map(({ slug, level, title }) => [
      keyOf(slug),
      slug === null ? "Top of the file" : "\xa0\xa0".repeat(level - 1) + title,
    ]);
  const list = field("section", "Section", [["::", "None"], ...options], null, choose);
  const chooser = list.querySelector("select");

  function mark(key) {
    chooser.value = keys.includes(key) ? key : "::";
    for (const section of view.querySelectorAll(".section"))
      section.classList.toggle("chosen", section.dataset.section === key);
  }
  function scrollPanes(selector, except) {
    for (const code of view.querySelectorAll(".code")) {
      const target = code === except ? null : code.querySelector(selector);
      if (!target) continue;
      const top = target.offsetTop - code.scrollTop;
      if (top < 0 || top + target.offsetHeight > code.clientHeight)
        code.scrollTo({ top: target.offsetTop - 40 });
    }
  }
  function choose(key, from) {
    mark(key);
    replaceAddress(href("document", id, keys.includes(key) ? key : null));
    scrollPanes(".chosen", from);
  }
  function onreveal() {
    scrollPanes(".chosen");
    const row = `[data-line="${line ?? Number(query.get("line"))}"]`;
    scrollPanes(row);
    view.querySelector(row)?.scrollIntoView({ block: "nearest" });
  }

  const copy = parts.length > 0 && copyButton(parts.map(([, text]) => text).join(""));
  const panes = [
    pane("markdown", markdownPane(doc, content, sections), h("span", "what you write")),
    // A saved page of a huge project has no HTML for its longest documents.
    html && choices.get("pane") !== "json"
      ? pane("rendered", renderedPane(html))
      : pane("json", jsonPane(json), h("span", "what a bundle holds")),
    pane("agent", agentPane(parts), h("span", counted(doc.tokens, "token")), copy),
  ];
  const hint = h("span.hint", "or click one, or press ", h("kbd", "j"), " and ", h("kbd", "k"));
  const view = h(
    "div.page.wide",
    { onreveal, onstep },
    h("h1", id),
    doc.description ? h("p.lead", doc.description) : null,
    facts(doc),
    relations(doc, content),
    h("p.controls.chooser", list, hint),
    h("div.panes", panes),
  );
  const key = line ? keyOf(sections.findLast((section) => section.line <= line).slug) : detail;
  mark(key);
  // Edits above it would soon make a line's number name another section.
  if (line) replaceAddress(href("document", id, key) + queryOf({ line }));
  return view;
}

/** The caption of the middle pane, which has two things to show. */
function switcher(chosen) {
  function button(name) {
    const onclick = () => remember("pane", name);
    return h("button", { type: "button", "aria-pressed": `${name === chosen}`, onclick }, TITLES[name]);
  }
  return h("div.switch", button("rendered"), button("json"));
}

function facts(doc) {
  return h(
    "p.facts",
    tag(h(`span.dot.${groupOf(doc)}`), doc.kind),
    tag(`${doc.layer} layer`),
    Boolean(doc.scope) && tag(`scope ${doc.scope}`),
    doc.applies_to.length > 0 && tag(`applies to ${doc.applies_to.join(", ")}`),
    doc.required_by.length > 0 && tag(`required_by ${doc.required_by.join(", ")}`),
    ownerTags(doc),
    h("span", doc.source),
    h("a", { href: href("graph", doc.id) }, "Show in the graph"),
  );
}

function relations(doc, { json, examples }) {
  const row = (title, items, link, most = MOST_LINKS) => {
    const key = `all ${title} ${doc.id}`;
    const shown = choices.get(key) ? items : items.slice(0, most);
    const onclick = () => remember(key, true);
    const rest = items.length - shown.length;
    const more = rest > 0 && h("button.link", { type: "button", onclick }, `and ${number(rest)} more`);
    return items.length > 0 && [h("dt", title), h("dd", shown.map(link), more)];
  };
  const lineLink = (line, ...text) => h("a", { href: href("document", doc.id, `:${line}`) }, text);
  const spelt = (value) => h("code", visible(typeof value === "string" ? value : JSON.stringify(value)));
  const check = ({ line, kind, values, severity }) =>
    h("span.check", lineLink(line, kind), values.map(spelt), severity === "warning" && tag("only warns"));
  function example(trial) {
    const outcome = trial.failure ? "cannot be tried" : `breaks ${trial.breaches.length ? "a" : "no"} check`;
    const text = `${holds(trial) ? "✓" : "✗"} ${trial.is_bad ? "bad" : "good"}, line ${trial.line}: ${outcome}`;
    return h(`span.example.${holds(trial) ? "success" : "error"}`, lineLink(trial.line, text));
  }
  // The notes under the lines may be scrolled out of sight.
  const problem = ({ severity, line, message }) =>
    h(`span.own-problem.${severity}`, lineLink(line, `Line ${number(line)}`), " ", visible(message));
  const documentLink = (id) => h("a", { href: href("document", id) }, id);
  return h(
    "dl.relations",
    doc.origin && [h("dt", "Copied from"), h("dd", visible(doc.origin))],
    row("Checks", json.checks ?? [], check),
    row("Examples", examples, example),
    row("In bundles", doc.bundles, (bundle) => h("a", { href: href("bundle", bundle.id) }, bundle.name)),
    row("Requires", doc.requires, documentLink),
    row("Required by", doc.requiredBy, documentLink),
    row("Problems", doc.problems, problem, MOST_PROBLEMS),
  );
}
