// Long lists: a page at a time, in the order that the reader chooses.

import { field, h, number } from "dom.js";
import { choices, remember } from "place.js";

/** Fill `list` a page at a time. `key` remembers how far, so that a save does not fold it up again. */
export function paged(list, key, items, draw, size = 100) {
  let shown = 0;
  const button = h("button", { type: "button", onclick: () => showMore().querySelector("a")?.focus() });
  const more = h("li.more", button);
  function showMore(count = size) {
    const added = items.slice(shown, shown + count).map(draw);
    shown += added.length;
    if (shown > size) choices.set(`shown ${key}`, shown);
    button.textContent = `Show more (${number(items.length - shown)} left)`;
    more.remove();
    list.append(...added, ...(shown < items.length ? [more] : []));
    return added[0];
  }
  showMore(choices.get(`shown ${key}`));
  return list;
}

/** `orders` has a comparison for each title, and the first is the default. Gives the control and the sort. */
export function sorting(id, orders) {
  const titles = Object.keys(orders);
  const chosen = choices.get(id) ?? titles[0];
  const choose = (title) => remember(id, title);
  const options = titles.map((title) => [title, title]);
  return [field(id, "Sort by", options, chosen, choose), (items) => items.toSorted(orders[chosen])];
}

export const mostTokens = (a, b) => b.tokens - a.tokens;
