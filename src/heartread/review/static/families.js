// The lists of families and of the least certain beats, and the open family.

import { clockText } from "./clock.js";
import { button, byId, counted, element, percent } from "./dom.js";
import { goTo, point } from "./navigation.js";
import { ask } from "./server.js";
import { beatButton, showGallery, sketch } from "./sketches.js";
import { on, set, setting, state, view } from "./store.js";
import { inTurn, latestOnly } from "./turns.js";

const templates = new Map();
const members = () => ask("members", { family: view.family, page: view.page, lead: view.leads[0] });

// A template costs several reads of the signal, so it is fetched only once it is in view.
const whenInView = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    whenInView.unobserve(target);
    ask("template", target.query).then(
      (drawing) => sketch(drawing, target),
      () => {},
    );
  }
});

function templateOf(family) {
  const query = { family, lead: view.leads[0] };
  const key = JSON.stringify(query);
  if (!templates.has(key)) {
    templates.set(key, Object.assign(sketch(null), { query }));
    whenInView.observe(templates.get(key));
  }
  return templates.get(key);
}

async function open(family) {
  set({ family, page: 0 }, "family");
  const [first] = await members();
  if (first) goTo(point(first.time));
}

function familyRow({ name, split }, number) {
  if (Boolean(split) !== view.split) return [];
  const { count, style, letter, corrected } = state.families[number];
  const detail = element("small", "", [counted(count, "beat"), split].filter(Boolean).join(", "));
  const label = element("b", "", letter + (corrected ? "✓" : ""));
  const words = element("span", "", name, detail);
  const made = button(style, () => inTurn(() => open(number)), templateOf(number), words, label);
  return Object.assign(made, { ariaCurrent: number === view.family });
}

function doubtRow(beat) {
  const time = element("span", "", clockText(beat.time));
  return beatButton(beat, element("b", "", beat.letter), time, `${percent(beat.confidence)} sure`);
}

const showMembers = latestOnly(async () => {
  const beats = view.family === null ? [] : await members();
  showGallery(byId("members"), beats, (beat) => (beat.corrected ? "✓" : percent(beat.confidence)));
});

function show() {
  byId("families").replaceChildren(...setting.families.flatMap(familyRow));
  byId("doubts").replaceChildren(...state.doubts.map(doubtRow));
  byId("split").checked = view.split;
  for (const tab of document.querySelectorAll("[data-tab]")) {
    tab.ariaPressed = tab.dataset.tab === view.tab;
    byId(tab.dataset.tab).hidden = tab.dataset.tab !== view.tab;
    tab.onclick = () => set({ tab: tab.dataset.tab }, "family");
  }
  const family = setting.families[view.family];
  const words = family
    ? `${counted(state.families[view.family].count, "beat")}: ${[family.name, family.split].filter(Boolean).join(", ")}`
    : "Click a family to see its beats";
  Object.assign(byId("family-name"), { textContent: words, title: words });
  for (const one of byId("family").querySelectorAll("button")) one.disabled = !family;
  showMembers();
}

on(["state", "family"], show);
