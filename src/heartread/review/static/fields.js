// The fields of the toolbars, and keeping them true to the view.

import { clockText, timeOf } from "./clock.js";
import { byId, element, say } from "./dom.js";
import * as go from "./navigation.js";
import { inView, on, passing, set, setting, showsSheet, state, view } from "./store.js";
import { inTurn } from "./turns.js";

const GAINS = [2.5, 5, 10, 20, 40];

// A field that is typed in keeps every key until Enter or Escape, so that no letter is a label.
let typedIn = null;

for (const field of document.querySelectorAll("select, #time")) {
  field.onkeydown = ({ key }) => {
    typedIn = field;
    const words = field.value;
    if (key === "Enter" && field.id === "time") inTurn(() => goToTime(words));
    else if (key === "Enter" || key === "Escape") field.blur();
  };
}

function goToTime(words) {
  go.move(timeOf(words, view.start));
  say("");
  byId("time").blur();
}

document.addEventListener("pointerdown", () => (typedIn = null));
document.addEventListener("change", ({ target }) => target !== typedIn && target.blur());
byId("time").onfocus = () => byId("time").select();
byId("time").onblur = () => showFields();

function onChange(id, action) {
  byId(id).onchange = ({ target }) => {
    const value = target.type === "checkbox" ? target.checked : target.value;
    inTurn(() => action(value));
  };
}

onChange("target", (target) => set({ target, cursor: null }));
onChange("order", (order) =>
  order === "time" ? set({ order, cursor: null }) : go.goToFirst(view.target, order),
);
onChange("width", (width) => go.zoomTo(Number(width)));
onChange("gain", (gain) => set({ gain: Number(gain) }, "view"));
onChange("filtered", (filtered) => set({ filtered }, "view"));
onChange("sheet", (sheet) => (sheet ? set({ sheet }, "view") : go.move(state.resting.start)));
onChange("split", (split) => set({ split, family: null }, "family"));

byId("width").append(...go.WIDTHS.map((width) => new Option(`${width} s`, width)));
byId("gain").append(
  new Option("Gain to fit", 0),
  ...GAINS.map((gain) => new Option(`${gain} mm/mV`, gain)),
);

const leadBoxes = setting.leads.map((name, lead) => {
  const input = Object.assign(element("input"), { type: "checkbox" });
  input.onchange = () => {
    const leads = leadBoxes.flatMap((one, at) => (one.checked ? [at] : []));
    inTurn(() => set({ leads: leads.length ? leads : [lead] }, "view", "family"));
  };
  byId("leads").append(element("label", "", input, name));
  return input;
});

function showTargets() {
  const targets = [["episode", "Any episode"], ...state.targets, ["beat", "Any beat"]];
  // The last of a kind may just have been rejected; J then says so.
  if (!targets.some(([key]) => key === view.target))
    targets.push([view.target, `${setting.categories[view.target]?.name ?? view.target} (0)`]);
  byId("target").replaceChildren(...targets.map(([key, name]) => new Option(name, key)));
  byId("target").value = view.target;
  for (const id of ["undo", "redo"])
    Object.assign(byId(id), { disabled: !state[id].length, title: state[id].join() });
  byId("reviewed").hidden = !state.reviewed;
}

function showFields() {
  for (const id of ["target", "order", "width", "gain"]) byId(id).value = view[id];
  for (const id of ["filtered", "sheet"]) byId(id).checked = view[id];
  leadBoxes.forEach((input, lead) => (input.checked = view.leads.includes(lead)));
  if (document.activeElement !== byId("time")) byId("time").value = clockText(inView()[0]);
  byId("sheet-choice").hidden = !state.resting.sheet;
  byId("strip-choices").hidden = showsSheet();
  byId("waves").ariaPressed = view.waves;
  byId("calipers").ariaPressed = passing.tool === "calipers";
  for (const which of ["start", "end"]) byId(`move-${which}`).ariaPressed = passing.tool === which;
}

on(["state"], showTargets);
on(["state", "view", "choice"], showFields);
