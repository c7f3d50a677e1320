// Wire the page together: data in, the address to a view, and the keys that work everywhere.

import { doubtAnswers, follow, isWaiting, unpack, useSaved } from "answers.js";
import { followEdits } from "edits.js";
import { notices } from "notices.js";
import { choices, currentPlace, enterStep, leaveStep, returnTo, topOfView } from "place.js";
import { indexSnapshot } from "playbook.js";
import { missingView, problemBadge, problemsView } from "problems.js";
import { currentRoute } from "routes.js";
import { navigation } from "sidebar.js";
import { bundleView } from "view-bundle.js";
import { callView } from "view-call.js";
import { documentView } from "view-document.js";
import { foldersView } from "view-folders.js";
import { graphView } from "view-graph.js";
import { overview } from "view-overview.js";

const VIEWS = new Map([
  ["bundle", bundleView],
  ["call", callView],
  ["document", documentView],
  ["folders", foldersView],
  ["graph", graphView],
  ["problems", problemsView],
]);
const byId = (id) => document.getElementById(id);
const [main, searchBox, menu, status] = ["main", "search", "menu", "status"].map(byId);
const openView = () => byId("view").firstElementChild;
let playbook;
let followed = {};
// Where the reader is to be put. It is kept until the view has all that it asked for, or the reader moves.
let destination = null;

function drawNavigation() {
  if (!playbook) return;
  byId("navigation").replaceChildren(navigation(playbook, currentRoute(), searchBox.value.trim()));
  menu.replaceChildren("Menu", problemBadge(playbook.problems) ?? "");
}

function drawNotices() {
  const drawn = notices(playbook, currentRoute(), { ...followed, status: status.dataset.state });
  byId("notices").replaceChildren(...drawn);
  document.documentElement.style.setProperty("--notices", `${byId("notices").offsetHeight}px`);
}

function draw() {
  if (!playbook) return;
  const here = currentPlace();
  const place = { ...(destination ?? here) };
  // A screen reader can move the focus with no key or click, while an answer is still on its way.
  if (here.focus && document.activeElement !== main) place.focus = here.focus;
  followed = followEdits(playbook, currentRoute());
  const route = currentRoute();
  const view = (VIEWS.get(route.view) ?? overview)(followed.shown, route) ?? missingView(playbook, route);
  // A view with a form gives the same element again, so that typing is not disturbed.
  if (view !== openView()) byId("view").replaceChildren(view);
  drawNavigation();
  drawNotices();
  document.title = `${view.querySelector("h1").textContent} · ${playbook.name}`;
  returnTo(place);
  if (place.isNew) {
    byId("navigation").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    view.dispatchEvent(new Event("reveal")); // it may now scroll to what the address names
  }
  settle();
}

function settle() {
  if (!isWaiting()) destination = null;
}

function show(snapshot) {
  destination ??= currentPlace();
  playbook = indexSnapshot(snapshot.index);
  byId("project").textContent = playbook.name;
  doubtAnswers();
  draw();
}

function setStatus(state) {
  if (status.dataset.state === state) return;
  status.textContent = status.dataset.state = state;
  drawNotices();
}

function setMenu(isOpen) {
  choices.set("menu", isOpen);
  menu.setAttribute("aria-expanded", isOpen);
}

function arrive() {
  const top = { ...topOfView(), isNew: true };
  destination = enterStep() ?? top;
  searchBox.value = choices.get("search") ?? "";
  setMenu(!destination.isNew && choices.get("menu") === true);
}

const BY_POSITION = { Slash: "/", KeyJ: "j", KeyK: "k" };

/** "/", "j", "k" or undefined. A key that types no Latin letter counts by its place on the keyboard. */
function shortcut(event) {
  // AltGr, which some layouts need for "/", reads as Ctrl with Alt.
  const isCommand = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (isCommand || event.target.matches("input, textarea, select")) return undefined;
  if (Object.values(BY_POSITION).includes(event.key)) return event.key;
  return /^[a-z]$/i.test(event.key) || event.shiftKey ? undefined : BY_POSITION[event.code];
}

const leave = () => leaveStep(destination ?? currentPlace());

window.addEventListener("hashchange", () => {
  leave();
  arrive();
  main.focus({ preventScroll: true });
  doubtAnswers();
  draw();
});
window.addEventListener("pagehide", leave);
window.addEventListener("redraw", draw);
window.addEventListener("unchanged", settle);
for (const name of ["wheel", "pointerdown", "keydown", "input"])
  window.addEventListener(name, () => playbook && (destination = null), { capture: true, passive: true });

window.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && choices.get("menu")) {
    setMenu(false);
    menu.focus();
  }
  const key = shortcut(event);
  if (!key) return;
  event.preventDefault();
  if (key !== "/") return openView().dispatchEvent(new CustomEvent("step", { detail: key === "j" ? 1 : -1 }));
  setMenu(true);
  searchBox.focus();
  searchBox.select();
});
// A link to the view that is open changes no address, yet should lead there like any other.
byId("navigation").addEventListener("click", ({ target }) => {
  if (target.closest("a")?.hash !== (location.hash || "#/")) return;
  setMenu(false);
  main.focus();
});
searchBox.addEventListener("input", () => {
  choices.set("search", searchBox.value);
  drawNavigation();
  byId("navigation").scrollTo(0, 0);
});
searchBox.addEventListener("keydown", ({ key, isComposing }) => {
  if (key === "Enter" && !isComposing && searchBox.value.trim())
    byId("navigation").querySelector(".result, .offer")?.click();
});
byId("drawer").addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [searchBox, ...byId("navigation").querySelectorAll(".result, .offer, .more button")];
  if (!step || !stops.includes(event.target) || event.isComposing) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
});
menu.addEventListener("click", () => setMenu(!choices.get("menu")));
byId("skip").addEventListener("click", () => main.focus());

arrive();
const embedded = JSON.parse(byId("snapshot").textContent);
if (embedded) {
  const snapshot = typeof embedded === "string" ? await unpack(embedded) : embedded;
  useSaved(snapshot.answers);
  setStatus("saved");
  show(snapshot);
} else {
  follow(show, setStatus);
}
