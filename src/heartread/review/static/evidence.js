// Why the model gave the chosen beat its label.

import { byId, element, percent } from "./dom.js";
import { ask } from "./server.js";
import { showGallery } from "./sketches.js";
import { changed, on, passing, showsSheet, view } from "./store.js";
import { latestOnly } from "./turns.js";

const HELP =
  "Click a beat, a gap to add one, or an episode's band. Drag across a stretch, or click with Shift " +
  "to extend the choice. ← and → go beat by beat; with Shift, or the wheel, through the signal. " +
  "+ and − zoom. Shift with a label relabels the open family.";
const ON_RIGHT = "On the right are the beats that it attended to.";
const yellow = element("span", "", " Yellow marks the waveform that it relied on.");

function show(evidence) {
  const words = evidence ? [[...evidence.sentences, ON_RIGHT].join(" "), yellow] : [HELP];
  byId("reasons").replaceChildren(...words);
  showGallery(byId("attended"), evidence?.attended ?? [], (_, at) => percent(evidence.weights[at]));
  passing.relied = evidence?.parts ?? [];
  changed("overlay");
}

const fetchEvidence = latestOnly(async () => {
  const { chosen } = view;
  const evidence = chosen?.type === "point" ? await ask("evidence", { time: chosen.start }) : null;
  if (chosen === view.chosen) show(evidence);
});

on(["choice"], () => (passing.relied = []));
on(["choice", "state"], fetchEvidence);
on(["state", "view"], () => (yellow.hidden = view.waves || showsSheet()));
