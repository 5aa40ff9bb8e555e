// Moving through the recording, and choosing. Call these in turn.

import { clamp, say } from "./dom.js";
import { ask } from "./server.js";
import {
  changed,
  inView,
  isInSight,
  passing,
  set,
  setting,
  showsSheet,
  state,
  view,
} from "./store.js";
import { saving } from "./turns.js";

export const WIDTHS = [2.5, 5, 10, 30, 60, 300];
export const point = (time) => ({ type: "point", start: time, end: time });
export const stretch = (a, b) => ({ type: "stretch", start: Math.min(a, b), end: Math.max(a, b) });

export function move(start, width = view.width) {
  Object.assign(view, { start: clamp(start, 0, setting.duration - width), width, sheet: false });
  changed("view");
}

export function scroll(share) {
  if (!showsSheet()) move(view.start + share * view.width);
}

export function zoomTo(width) {
  const [start, end] = inView();
  const middle = isInSight(view.chosen)
    ? (Math.max(view.chosen.start, start) + Math.min(view.chosen.end, end)) / 2
    : (start + end) / 2;
  move(middle - width / 2, width);
}

export const zoom = (steps) => zoomTo(WIDTHS[WIDTHS.indexOf(view.width) + steps] ?? view.width);

export function choose(place) {
  view.chosen = place;
  if (passing.tool !== "calipers") passing.tool = null;
  changed("choice");
  // Shift extends a stretch, and while it is still held a letter would label the open family.
  if (place && place.type !== "point" && view.family !== null) set({ family: null }, "family");
}

// The whole span if it fits, and else how it begins.
export function show(from, to = from) {
  const [start, end] = inView();
  const margin = showsSheet() ? 0 : 0.07 * view.width;
  if (from >= start + margin && to <= end - margin) return;
  const room = view.width - (to - from);
  move(from - (room > 0 ? room / 2 : 0.2 * view.width));
}

export function goTo(place) {
  choose(place);
  show(...(place.show ?? [place.start, place.end]));
}

// Only once earlier corrections are in, since they may change what comes next.
async function goToAnswer(path, query, none) {
  await saving.done();
  const place = await ask(path, query);
  if (!place) {
    say(none);
  } else {
    say(
      place.count > 1
        ? `${place.number.toLocaleString("en")} of ${place.count.toLocaleString("en")}`
        : "",
    );
    goTo(place);
  }
  return place;
}

// Where stepping by time starts: at the choice if that begins in the view, and else at the view.
function cursorHere(forward) {
  const [start, end] = inView();
  const { chosen } = view;
  if (!isInSight(chosen) || chosen.start < start) return [forward ? start - 1e-3 : end];
  return [chosen.start + (forward ? 1e-3 : -1e-3)];
}

export async function step(forward) {
  const { target, order, cursor, chosen } = view;
  const isStillThere = isInSight(cursor) && (!chosen || chosen.start === cursor.start);
  const after = order === "time" && !isStillThere ? cursorHere(forward) : (cursor?.cursor ?? []);
  const none = `There is none ${forward ? "after" : "before"} this.`;
  view.cursor = (await goToAnswer("next", { target, order, after, forward }, none)) ?? cursor;
}

export async function goToFirst(target, order) {
  Object.assign(view, { target, order });
  view.cursor = await goToAnswer("next", { target, order }, "There is none.");
  changed("choice");
}

export async function stepBeat(forward) {
  const query = { target: "beat", after: cursorHere(forward), forward };
  if (await goToAnswer("next", query, "There are no more beats.")) say("");
}

export const goToRate = (highest) => goToAnswer("rate", { highest }, "There are too few beats.");

const seenDoubts = new Set();

export function nextDoubt() {
  if (state.doubts.every((beat) => seenDoubts.has(beat.time))) seenDoubts.clear();
  const beat = state.doubts.find((one) => !seenDoubts.has(one.time));
  if (!beat) return say("Every beat has been labelled.");
  seenDoubts.add(beat.time);
  goTo(point(beat.time));
}
