// Divide a rectangle into tiles of given areas, each as near to a square as it can be. It draws nothing.

/** `items` have a `size`, and come largest first. Each gains `x`, `y`, `width` and `height`. */
export function tiles(items, width, height) {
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
