// Build elements. Strings only ever become text nodes, which is what keeps a document's HTML inert.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "text", "title", "defs", "marker", "svg:a"]);

/** `h("p.note", {title}, ...children)`. The attributes are optional. What is null or false is skipped. */
export function h(selector, ...children) {
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.replace("svg:", ""))
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child != null && child !== false) element.append(child);
  return element;
}

/** A view that opens with a title and a sentence. */
export const page = (title, lead, ...rest) => h("div.page", h("h1", title), h("p.lead", lead), rest);
export const section = (title, note, ...rest) => h("section", h("div.caption", h("h2", title), note), rest);

/** Children for a message in which `backticks` mark code. */
export const withCode = (text) =>
  text.split(/(`+) ?(.+?) ?\1(?!`)/).map((piece, at) => [piece, null, h("code", piece)][at % 3]);

export const cssPercent = (part, whole) => `${(100 * part) / (whole || 1)}%`;
export const number = (value) => value.toLocaleString("en");
export const counted = (count, word) => `${number(count)} ${word}${count === 1 ? "" : "s"}`;
export const shortened = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

// Characters that would pass unseen, or reorder the text around them.
const UNSEEN = /([\0-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}])/u;

/** Children for `text`, with unseen characters spelt out. */
export function visible(text) {
  const code = (character) => character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  return text.split(UNSEEN).map((piece, at) => (at % 2 ? h("span.unseen", `U+${code(piece)}`) : piece));
}

/** "a", "a and b", or "a, b and c". */
export const listed = (words) => new Intl.ListFormat("en-GB").format(words);

/** Whole numbers, but never 0% for something, nor 100% for what is over or under. */
export function percentage(part, whole) {
  const share = Math.round((100 * part) / (whole || 1));
  if (share === 100 && part !== whole) return part > whole ? "101%" : "99%";
  return part && !share ? "<1%" : `${number(share)}%`;
}

export const tag = (...children) => h("span.tag", children);

const TYPING_MS = 1000;
let typing = { id: null };

/** A list to choose from, with its label. `options` are [value, title]. */
export function field(id, label, options, chosen, onchoose) {
  // A choice draws the list anew, and the browser would then forget the letters typed so far.
  function onkeydown(event) {
    const { key, timeStamp } = event;
    const text = (typing.id === id && timeStamp - typing.timeStamp < TYPING_MS ? typing.text : "") + key;
    if (key.length > 1 || text === " " || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    typing = { id, timeStamp, text };
    const starting = (start) =>
      [...select.options].filter((option) =>
        option.text.trim().toLowerCase().startsWith(start.toLowerCase()),
      );
    // One letter, typed once or again and again, goes on to the next entry that starts with it.
    const next = starting(key).find((option) => option.index > select.selectedIndex) ?? starting(key)[0];
    const match = (text === key ? next : starting(text)[0]) ?? (!text.replaceAll(key, "") && next);
    if (match && !match.selected) onchoose((select.value = match.value));
  }
  const select = h(
    "select",
    { id, onkeydown, onchange: () => onchoose(select.value) },
    options.map(([value, title]) => h("option", { value, selected: value === chosen && "" }, title)),
  );
  return h("span.field", h("label", { for: id }, label), select);
}

export function copyButton(text) {
  async function onclick() {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      button.textContent = "The browser refused";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  }
  const button = h("button.copy", { type: "button", title: "Copy the agent’s text", onclick }, "Copy");
  return button;
}
