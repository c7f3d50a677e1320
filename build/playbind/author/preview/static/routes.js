// The page's addresses: #/VIEW/ID/DETAIL?QUERY, so that links, reloads and the back button work.

export const href = (...parts) =>
  `#/${parts
    .filter((part) => part != null)
    .map(encodeURIComponent)
    .join("/")}`;

/** "?a=1&b=2", or nothing. A value may be a list, and empty ones are left out. */
export function queryOf(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((item) => [name, item]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value)).toString();
  return query && `?${query.replaceAll("%2F", "/")}`;
}

export const callHref = (call) => href("call") + queryOf(call);

export function currentRoute() {
  const [, path, rest] = /^#?\/?([^?]*)(.*)$/s.exec(location.hash);
  const query = new URLSearchParams(rest);
  try {
    const [view = "", id, detail] = path.split("/").map(decodeURIComponent);
    return { view, id, detail, query };
  } catch {
    return { view: "", query };
  }
}

/** Change the address with no new step for the back button. */
export const replaceAddress = (address) => history.replaceState(history.state, "", address);

/** Ask for the open view to be drawn again, with the reader's place kept. */
export const redraw = () => window.dispatchEvent(new Event("redraw"));
