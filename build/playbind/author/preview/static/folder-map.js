// The repository as nested tiles: a folder's area is its files, and its colour what a call for one costs.

import { textWidth } from "diagram.js";
import { counted, cssPercent, h, number } from "dom.js";
import { paged } from "lists.js";

// In pixels: a line of a label, and the least tile that shows its subfolders.
const [LINE, OPENS] = [20, 60];
const SHADES = 6;

/** A file to stand for the others: the one with the shortest path, unless that is hidden. */
export function typicalOf(files) {
  const plain = files.filter((file) => !/(^|\/)\./.test(file));
  return (plain.length ? plain : files).reduce((best, file) => (file.length < best.length ? file : best));
}

/** Each folder has a tally of all the files below it, and another of its `own`. */
export function folderTree(groups) {
  const tally = () => ({ files: 0, sum: 0, least: Infinity, most: -1, costliest: [] });
  const folder = (name, path) => ({ name, path, children: new Map(), ...tally(), own: tally() });
  const root = folder("", "");
  for (const { files, tokens } of groups) {
    for (const file of files) {
      const chain = [root];
      for (const name of file.split("/").slice(0, -1)) {
        const { children, path } = chain.at(-1);
        chain.push(children.get(name) ?? children.set(name, folder(name, `${path}${name}/`)).get(name));
      }
      for (const count of [...chain, chain.at(-1).own]) {
        count.files += 1;
        count.sum += tokens;
        count.least = Math.min(count.least, tokens);
        if (tokens > count.most) Object.assign(count, { most: tokens, costliest: [] });
        if (tokens === count.most) count.costliest.push(file);
      }
    }
  }
  return root;
}

/** `links` gives the address of a `folder` and of a `file`. The colours run from `least` to `most` tokens. */
export function folderMap(top, [least, most], links, width) {
  const shadeOf = (tokens) => Math.round(((SHADES - 1) * (tokens - least)) / (most - least || 1));
  const unlabelled = [];

  function inside(folder, width, height) {
    const own = { ...folder.own, name: folder.path ? "Its own files" : "Top-level files", path: folder.path };
    const items = [...[...folder.children.values()].map(joined), own].filter(({ files }) => files);
    const sized = items.map((item) => ({ ...item, size: item.files })).sort((a, b) => b.size - a.size);
    return tiles(sized, width, height).map((item) => tile(item, width, height));
  }

  function tile(item, outerWidth, outerHeight) {
    const { x, y, width, height, name, path, children } = item;
    const mean = Math.round(item.sum / item.files);
    const cost = counted(mean, "token");
    const style = {
      left: cssPercent(x, outerWidth),
      top: cssPercent(y, outerHeight),
      width: cssPercent(width, outerWidth),
      height: cssPercent(height, outerHeight),
    };
    const what = children ? path : `Files directly in ${path || "the root"}`;
    const range = item.least < item.most ? `${number(item.least)} to ${number(item.most)} tokens` : cost;
    const title = `${what}: ${counted(item.files, "file")}, ${range}`;
    // Where every file costs the same, there is nothing more to see inside.
    const varies = children?.size > 0 && item.least < item.most;
    const href = varies ? links.folder(path) : links.file(typicalOf(item.costliest));
    const isNamed = height >= LINE && width >= 2 * LINE;
    const hasCost = height >= 2 * LINE && width >= textWidth(cost) + 10;
    // The name is bold, and so wider than the ruler says.
    if (!isNamed || !hasCost || width < 1.15 * textWidth(name) + 10) unlabelled.push({ href, what, cost });
    if (width * height < 4) return null;
    const label = isNamed && [h("span.name", name), hasCost && h("span.cost", cost)];
    const link = h("a", { href, title, "aria-label": title, tabindex: !isNamed && -1 }, label);
    if (!varies || Math.min(width, height) < OPENS)
      return h(`div.tile.shade-${shadeOf(mean)}`, { style }, link);
    return h("div.tile.open", { style }, link, h("div.tiles", inside(item, width - 6, height - LINE - 3)));
  }

  const height = Math.max(420, Math.round(0.5 * width));
  const ramp = h(
    "span.ramp",
    Array.from({ length: SHADES }, (_, at) => h(`span.shade-${at}`)),
  );
  const others = h("ul.legend.unlabelled", h("li", "Too small for a whole label:"));
  const entry = ({ href, what, cost }) => h("li", h("a", { href }, what), cost);
  return [
    h("div.map", { style: { height: `${height}px` } }, inside(top, width, height)),
    h(
      "p.scale",
      h("span", "Area is the number of files. Colour is the average cost of a call for one of them."),
      h("span.shades", most > least && [counted(least, "token"), ramp], counted(most, "token")),
    ),
    unlabelled.length > 0 && paged(others, "tiles", unlabelled, entry, 20),
  ];
}

/** A folder that holds only one other is drawn with it as one tile. */
function joined(folder) {
  if (folder.own.files || folder.children.size !== 1) return folder;
  const inner = joined(folder.children.values().next().value);
  return { ...inner, name: `${folder.name}/${inner.name}` };
}

/** Divide a rectangle into near squares. `items` have a `size`, largest first, and each gains its box. */
function tiles(items, width, height) {
  const scale = (width * height) / items.reduce((sum, item) => sum + item.size, 0);
  const free = { x: 0, y: 0, width, height };
  const placed = [];
  for (let start = 0; start < items.length;) {
    // A strip along the shorter side takes tiles for as long as that makes them squarer.
    const side = Math.min(free.width, free.height);
    let [end, area, worst] = [start, 0, Infinity];
    for (; end < items.length; end++) {
      const depth = (area + items[end].size * scale) / side;
      const [longest, shortest] = [items[start], items[end]].map(({ size }) => (size * scale) / depth);
      const ratio = Math.max(longest / depth, depth / shortest);
      if (end > start && ratio > worst) break;
      [area, worst] = [area + items[end].size * scale, ratio];
    }
    const depth = area / side;
    const [along, across, length, thickness] =
      free.width > free.height ? ["y", "x", "height", "width"] : ["x", "y", "width", "height"];
    let offset = free[along];
    for (const item of items.slice(start, end)) {
      const own = (item.size * scale) / depth;
      placed.push({ ...item, [along]: offset, [across]: free[across], [length]: own, [thickness]: depth });
      offset += own;
    }
    free[across] += depth;
    free[thickness] -= depth;
    start = end;
  }
  return placed;
}
