// A workflow's steps in the order written, each with its conditions in full. Arrows run in the margin.

import { counted, h, tag, visible } from "dom.js";
import { total, withDocuments } from "playbook.js";
import { href } from "routes.js";

export function stepList(playbook, { id, steps }) {
  if (!steps.length) return h("p.empty", "The steps will be drawn once the errors above are mended.");
  // One grid holds it all, so an arrow is a box from one row to another, and nothing has to be measured.
  const rows = [];
  const rowOf = new Map();
  const exits = [];
  steps.forEach((step, at) => {
    rowOf.set(step.name, rows.push(stepRow(playbook, id, step, at)));
    // A step with no `next` ends its branch.
    const ending = step.exits.every(({ failure }) => failure) ? [{ to: null }] : [];
    for (const exit of [...ending, ...step.exits]) exits.push({ ...exit, row: rows.push(exitRow(exit)) });
  });
  rows.forEach((row, at) => (row.style.gridRow = at + 1));

  const arrows = exits.filter(({ to }) => to !== null).map((exit) => ({ ...exit, end: rowOf.get(exit.to) }));
  const lanes = assignLanes(arrows);
  const count = Math.max(0, ...lanes.values()) + 1;
  const laneWidth = Math.min(14, 70 / count);
  const drawn = arrows.map(({ to, row, end, failure }) => {
    const style = {
      gridRow: `${Math.min(row, end)} / ${Math.max(row, end)}`,
      width: `${8 + laneWidth * (lanes.get(to) + 1)}px`,
    };
    const arrow = h(`span.arrow.${end < row ? "up" : "down"}${failure ? ".failure" : ""}`, { style });
    for (const event of ["pointerenter", "pointerleave"])
      rows[row - 1].addEventListener(event, () => arrow.classList.toggle("lit", event === "pointerenter"));
    return arrow;
  });
  return h("div.steps", rows, drawn);
}

/** By target. Arrows to one step share a lane, and the shortest lanes lie nearest. */
function assignLanes(arrows) {
  const spans = [...Map.groupBy(arrows, ({ to }) => to)].map(([to, own]) => {
    const rows = own.flatMap(({ row, end }) => [row, end]);
    return { to, first: Math.min(...rows), last: Math.max(...rows) };
  });
  spans.sort((a, b) => a.last - a.first - (b.last - b.first));
  const lanes = new Map();
  for (const span of spans) {
    const crossed = spans.filter((other) => other.first <= span.last && span.first <= other.last);
    const taken = new Set(crossed.map((other) => lanes.get(other.to)));
    let lane = 0;
    while (taken.has(lane)) lane++;
    lanes.set(span.to, lane);
  }
  return lanes;
}

function stepRow(playbook, id, { name, type, detail, section, inclusions: raw }, at) {
  const inclusions = withDocuments(playbook.documents, raw);
  const link = ({ doc, slugs, comes }) => [
    h("a", { href: href("document", doc.id, slugs?.[0]) }, [doc.id, ...(slugs ?? [])].join("#")),
    !comes && h("span", "(for some paths)"),
  ];
  const tokens = total(inclusions.filter((inclusion) => inclusion.comes));
  return h(
    `div.step.${type}`,
    h("h3", h("span.count", `${at + 1}`), h("a", { href: href("document", id, section) }, name)),
    at === 0 && tag("start"),
    h("span.detail", detail),
    inclusions.length > 0 &&
      h("p.gets", h("span", `Gets ${counted(tokens, "token")} from`), inclusions.map(link)),
  );
}

function exitRow({ to, label, failure }) {
  const isCondition = label && !failure && label !== "otherwise";
  const when = isCondition ? ["if ", h("code", visible(label))] : label || "then";
  return h("p.exit", h("span.when", when), " → ", to ? h("strong", to) : tag("this branch ends"));
}
