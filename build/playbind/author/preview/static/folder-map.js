// The repository as nested tiles: a folder's area is its files, and its colour what a call for one costs.

import { counted, h, number } from "dom.js";
import { tiles } from "treemap.js";

// In pixels: a line of a label, the least tile that shows its subfolders, and the narrowest that has a label.
const [LINE, OPENS, LABELLED] = [20, 60, 48];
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
      for (const one of [...chain, chain.at(-1).own]) {
        one.files += 1;
        one.sum += tokens;
        one.least = Math.min(one.least, tokens);
        if (tokens > one.most) Object.assign(one, { most: tokens, costliest: [] });
        if (tokens === one.most) one.costliest.push(file);
      }
    }
  }
  return root;
}

/** `links` gives the address of a `folder` and of a `file`. The colours run from `least` to `most` tokens. */
export function folderMap(top, [least, most], links, width) {
  const shadeOf = (tokens) => Math.round(((SHADES - 1) * (tokens - least)) / (most - least || 1));

  function inside(folder, width, height) {
    const own = folder.own.files ? [{ ...folder.own, name: "(files)", path: folder.path }] : [];
    const items = [...[...folder.children.values()].map(joined), ...own].map((one) => ({
      ...one,
      size: one.files,
    }));
    return tiles(
      items.sort((one, other) => other.size - one.size),
      width,
      height,
    )
      .filter((one) => one.width * one.height >= 4)
      .map((one) => tile(one, width, height));
  }

  function tile(one, outerWidth, outerHeight) {
    const mean = Math.round(one.sum / one.files);
    const percent = (part, whole) => `${(100 * part) / whole}%`;
    const style = {
      left: percent(one.x, outerWidth),
      top: percent(one.y, outerHeight),
      width: percent(one.width, outerWidth),
      height: percent(one.height, outerHeight),
    };
    const what = one.children ? one.path : `Directly in ${one.path || "the root"}`;
    const cost =
      one.least < one.most ? `${number(one.least)} to ${number(one.most)} tokens` : counted(mean, "token");
    const title = `${what}: ${counted(one.files, "file")}, ${cost}`;
    // Where every file costs the same, there is nothing more to see inside.
    const varies = one.children?.size > 0 && one.least < one.most;
    const opens = varies && Math.min(one.width, one.height) >= OPENS;
    const address = varies ? links.folder(one.path) : links.file(typicalOf(one.costliest));
    const lines = one.width < LABELLED ? 0 : Math.floor(one.height / LINE);
    const label = [h("span.name", {}, one.name), h("span.cost", {}, number(mean))].slice(0, lines);
    const link = h("a", { href: address, title, "aria-label": title, tabindex: !lines && -1 }, label);
    if (!opens) return h(`div.tile.shade-${shadeOf(mean)}`, { style }, link);
    return h(
      "div.tile.open",
      { style },
      link,
      h("div.tiles", {}, inside(one, one.width - 6, one.height - LINE - 3)),
    );
  }

  const height = Math.max(420, Math.round(0.5 * width));
  const shades = Array.from({ length: SHADES }, (_, at) => h(`span.shade-${at}`));
  return [
    h("div.map", { style: { height: `${height}px` } }, inside(top, width, height)),
    h(
      "p.scale",
      {},
      h("span", {}, "Area is the number of files. Colour is the average tokens of a call for one of them."),
      h("span.shades", {}, number(least), most > least && [h("span.ramp", {}, shades), number(most)]),
    ),
  ];
}

/** A folder that holds only one other is drawn with it as one tile. */
function joined(folder) {
  if (folder.own.files || folder.children.size !== 1) return folder;
  const inner = joined(folder.children.values().next().value);
  return { ...inner, name: `${folder.name}/${inner.name}` };
}
