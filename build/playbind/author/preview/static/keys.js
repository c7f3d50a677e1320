// The page's one-key shortcuts, on any keyboard layout.

const BY_POSITION = { Slash: "/", KeyJ: "j", KeyK: "k" };

/** "/", "j", "k" or undefined. A key that types no Latin letter counts by its place on the keyboard. */
export function shortcut(event) {
  // AltGr, which some layouts need for "/", reads as Ctrl with Alt.
  const isCommand = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (isCommand || event.target.matches("input, textarea, select")) return undefined;
  if (Object.values(BY_POSITION).includes(event.key)) return event.key;
  return /^[a-z]$/i.test(event.key) || event.shiftKey ? undefined : BY_POSITION[event.code];
}
