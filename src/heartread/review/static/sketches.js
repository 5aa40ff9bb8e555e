// Small drawings of single beats and of templates.

import { button, element, path, shape } from "./dom.js";
import { goTo, point } from "./navigation.js";
import { inTurn } from "./turns.js";

export function sketch(
  drawing,
  svg = shape("svg", { class: "sketch", viewBox: "0 -100 238 200" }),
) {
  svg.replaceChildren(
    ...(drawing ? ["examples", "template"] : []).map((name) => path(name, drawing[name])),
  );
  return svg;
}

export const beatButton = (beat, ...children) =>
  button(beat.style, () => inTurn(() => goTo(point(beat.time))), ...children);

export function showGallery(target, beats, caption) {
  const tile = (beat, at) =>
    beatButton(beat, sketch(beat), element("b", "", beat.letter), " ", caption(beat, at));
  target.replaceChildren(...beats.map(tile));
}
