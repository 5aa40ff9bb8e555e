// Saying what is chosen, and offering only the actions that apply to it.

import { clockText, lengthText } from "./clock.js";
import { byId, percent } from "./dom.js";
import { chosenBeat } from "./overlay.js";
import { isInSight, on, passing, view } from "./store.js";

function beatText({ time, letter, name, corrected, confidence }) {
  const [, ...values] = passing.drawn.signal.intervals?.find(([at]) => at === time) ?? [];
  const measured = ["PR", "QRS", "QT"].flatMap((what, at) =>
    values[at] ? [`${what} ${Math.round(values[at])} ms`] : [],
  );
  const source = corrected ? "your label" : `${percent(confidence)} sure`;
  return [`Beat ${letter} (${name}) at ${clockText(time)}`, source, ...measured].join(", ");
}

function choiceText(chosen, beat) {
  if (!chosen) return "Nothing is chosen";
  const { type, start, end, caption } = chosen;
  if (type !== "point")
    return `${caption ?? `Stretch of ${lengthText(end - start)}`}, from ${clockText(start)}`;
  if (!isInSight(chosen)) return `Beat at ${clockText(start)}`;
  return beat ? beatText(beat) : `No beat at ${clockText(start)}: a label adds one`;
}

function enable(id, isEnabled) {
  for (const one of byId(id).querySelectorAll("button")) one.disabled = !isEnabled;
}

on(["choice", "overlay"], () => {
  const { chosen } = view;
  const [beat, isActive] = [chosenBeat(), isInSight(chosen)];
  const [isEpisode, isSpan] = [
    chosen?.type === "episode",
    Boolean(chosen) && chosen.type !== "point",
  ];
  const words = choiceText(chosen, beat) + (chosen && !isActive ? " (out of sight)" : "");
  Object.assign(byId("chosen"), {
    textContent: words,
    title: words,
    className: chosen?.category ?? beat?.style ?? "",
  });
  enable("span-actions", isSpan);
  enable("stretch-actions", isSpan && isActive);
  enable("beat-actions", isActive && (!isEpisode || chosen.has_beats));
  byId("deletion").textContent = isEpisode ? "Reject episode" : "Delete";
  byId("deletion").parentElement.disabled = !isActive || !(isSpan || beat);
});
