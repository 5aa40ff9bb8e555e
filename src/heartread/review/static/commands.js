// Keys and buttons, and what each of them does.

import * as actions from "./actions.js";
import { button, byId, element, say } from "./dom.js";
import * as go from "./navigation.js";
import { changed, passing, set, setting, view } from "./store.js";
import { inTurn, saving } from "./turns.js";

const hasSpan = () => view.chosen && view.chosen.type !== "point";

function takeTool(tool, hint) {
  Object.assign(passing, { tool: passing.tool === tool ? null : tool, measure: null });
  say(passing.tool ? hint : "");
  changed("choice");
}

function takeEnd(which) {
  if (hasSpan()) takeTool(which, `Go to where it should ${which}, and click the signal there.`);
}

function escape() {
  if (passing.tool) takeTool(passing.tool);
  else if (view.chosen) go.choose(null);
  else set({ family: null }, "family");
}

// By the button's id. A button's key is its `data-key`.
const BUTTONS = {
  undo: actions.undo,
  redo: actions.redo,
  export: actions.exportRecord,
  finish: actions.finish,
  previous: () => go.step(false),
  next: () => go.step(true),
  fastest: () => go.goToRate(true),
  slowest: () => go.goToRate(false),
  longest: () => go.goToFirst("beat", "longest"),
  doubt: go.nextDoubt,
  waves: () => set({ waves: !view.waves }, "view"),
  calipers: () => takeTool("calipers", "Drag across the signal to measure."),
  "show-start": () => hasSpan() && go.show(view.chosen.start),
  "show-end": () => hasSpan() && go.show(view.chosen.end),
  "move-start": () => takeEnd("start"),
  "move-end": () => takeEnd("end"),
  more: () => set({ page: view.page + 1 }, "family"),
  close: () => set({ family: null }, "family"),
};

const KEYS = {
  ArrowRight: () => go.stepBeat(true),
  ArrowLeft: () => go.stepBeat(false),
  "Shift+ArrowRight": () => go.scroll(0.9),
  "Shift+ArrowLeft": () => go.scroll(-0.9),
  Home: () => go.move(0),
  End: () => go.move(setting.duration),
  Delete: () => actions.label(""),
  Escape: escape,
  "+": () => go.zoom(-1),
  "=": () => go.zoom(-1),
  "-": () => go.zoom(1),
  "Shift+Z": actions.redo,
};

const keyCap = (key) => element("kbd", "", key.replace("Shift+", "⇧"));

for (const [id, action] of Object.entries(BUTTONS)) {
  const { key } = byId(id).dataset;
  byId(id).onclick = () => inTurn(action);
  if (!key) continue;
  byId(id).append(keyCap(key));
  KEYS[key] = action;
}

function addAction(row, key, action, style, title, ...caption) {
  KEYS[key] = action;
  const made = button(`saves ${style}`, () => inTurn(action), ...caption);
  return byId(row).appendChild(Object.assign(made, { title }));
}

for (const { letter, symbol, style, name } of setting.labels) {
  addAction("beat-actions", letter, () => actions.label(symbol), style, name, letter);
  addAction(
    "family-actions",
    `Shift+${letter}`,
    () => actions.labelFamily(symbol),
    style,
    name,
    letter,
  );
}
const deletion = element("span", "", "Delete");
deletion.id = "deletion";
addAction("beat-actions", "X", () => actions.label(""), "", "", deletion, keyCap("X"));
addAction("family-actions", "Shift+X", () => actions.labelFamily(""), "", "", "Delete");
for (const { key, name, style, edit } of setting.marks) {
  const title = setting.categories[style]?.name ?? "";
  addAction("stretch-actions", key, () => actions.mark(edit), style, title, name, keyCap(key));
}

// A double click saves once, and a clicked button does not keep the space bar.
document.addEventListener(
  "click",
  (event) => event.detail > 1 && event.target.closest(".saves") && event.stopPropagation(),
  { capture: true },
);
document.addEventListener("mousedown", (event) => {
  if (!event.target.closest("button")) return;
  event.preventDefault();
  document.activeElement.blur();
});

document.addEventListener("keydown", (event) => {
  const { key, target, shiftKey } = event;
  if (target.matches("select, #time")) return;
  const isLetter = /^[a-z]$/i.test(key);
  const name = isLetter ? key.toUpperCase() : key;
  // Some keyboards need Shift for digits and signs.
  const action = shiftKey && (isLetter || key.length > 1) ? KEYS[`Shift+${name}`] : KEYS[name];
  const isCombined =
    (event.altKey || event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  if (isCombined && (event.altKey || !["Z", "Y"].includes(name))) return;
  if (action || name === "G") event.preventDefault();
  if (name === "G") return byId("time").focus();
  // A held key repeats faster than its work is done; it must not run on after it is let go.
  if (event.repeat && (inTurn.waiting || saving.waiting || !key.startsWith("Arrow"))) return;
  if (action) inTurn(action);
});
