// The bar that shows where a bundle's tokens go, against its budget.

import { cssPercent, h, number, percentage } from "dom.js";
import { GROUPS, total } from "playbook.js";

// Past this, a document's slice would be too thin to see, and only the groups are drawn.
const MOST_SLICES = 40;

export const extent = (bundle) => Math.max(bundle.tokens, bundle.budget ?? 0);
const excess = (bundle) => (bundle.budget ? Math.max(0, bundle.tokens - bundle.budget) : 0);

function grouped(inclusions) {
  const byGroup = Object.groupBy(inclusions, ({ group }) => group);
  return Object.entries(GROUPS)
    .map(([group, label]) => ({ group, label, members: byGroup[group], tokens: total(byGroup[group] ?? []) }))
    .filter((group) => group.tokens);
}

/** `scale` is the tokens that the full width stands for. A slice is a group, or with `detailed` a document. */
export function bar(bundle, scale, { detailed = false } = {}) {
  const groups = grouped(bundle.inclusions);
  const slices = (
    detailed && bundle.inclusions.length <= MOST_SLICES ? groups.flatMap((group) => group.members) : groups
  ).map(({ group, label, id, tokens }) =>
    h(`span.slice.${group}`, { title: `${id ?? label}: ${number(tokens)}`, style: { flexGrow: tokens } }),
  );
  const label = groups.map((group) => `${group.label} ${number(group.tokens)}`).join(", ");
  const budget = { style: { width: cssPercent(bundle.budget, scale) } };
  return h(
    "div.bar",
    { role: "img", "aria-label": `Estimated tokens: ${label || 0}` },
    bundle.budget ? h("span.track", budget) : null,
    h("span.slices", { style: { width: cssPercent(bundle.tokens, scale) } }, slices),
    bundle.budget ? h(excess(bundle) ? "span.limit.over" : "span.limit", budget) : null,
  );
}

export function figures(bundle) {
  const { tokens, budget } = bundle;
  const share = excess(bundle)
    ? h("span.share.over", `${percentage(tokens, budget)}, ${number(excess(bundle))} over budget`)
    : budget && h("span.share", `${percentage(tokens, budget)} of budget`);
  return h("p.figures", h("strong", number(tokens)), budget && ` / ${number(budget)}`, share);
}

/** The figures, the bar and its legend, at the top of a page. */
export function summary(bundle, note) {
  return h(
    "div.card.budget",
    h("div.caption", figures(bundle), h("span", note)),
    bar(bundle, extent(bundle), { detailed: true }),
    legend(bundle.inclusions, { withTokens: true }),
  );
}

export function legend(inclusions, { withTokens = false } = {}) {
  const item = ({ group, label, tokens }) =>
    h("li", h(`span.dot.${group}`), label, withTokens && h("strong", number(tokens)));
  return h("ul.legend", grouped(inclusions).map(item));
}

export const meter = ({ group, tokens }, scale) =>
  h("span.meter", h(`span.slice.${group}`, { style: { width: cssPercent(tokens, scale) } }));
