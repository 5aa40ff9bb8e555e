// Corrections. Each reads the choice when it is called, so call them in turn.

import { say } from "./dom.js";
import { choose, goTo, stretch } from "./navigation.js";
import { ask, post } from "./server.js";
import { changed, isInSight, passing, state, view } from "./store.js";
import { latestOnly, saving } from "./turns.js";

const refresh = latestOnly(async () => {
  Object.assign(state, await ask("state"));
  changed("state");
});

function save(path, body, then = () => {}) {
  say("Saving…");
  return saving(async () => {
    const { message, place } = await post(path, body);
    say(message);
    then(place);
    changed("view"); // the beats at once; episodes and findings take longer
    refresh();
  });
}

// A key must never change what is out of sight.
function chosenInSight(what) {
  if (!view.chosen) throw new Error(`Choose ${what} first.`);
  if (!isInSight(view.chosen)) throw new Error("Not saved: what you chose is out of sight.");
  return view.chosen;
}

// The episode changes, so the next key waits to see what has become of it.
function saveOnEpisode(path, body, becomes) {
  const { kind, start } = view.chosen;
  return save(path, { kind, start, ...body }, (place) => choose(becomes(place)));
}

const ifEpisode = (place) => (place.type === "episode" ? place : null);

export function label(symbol) {
  const { type, start, end, has_beats: hasBeats } = chosenInSight("a beat");
  if (type === "point") save("beat", { time: start, symbol });
  else if (type === "stretch") save("stretch/label", { span: [start, end], symbol });
  else if (!symbol) return saveOnEpisode("episode/reject", {}, () => null);
  else if (hasBeats) return saveOnEpisode("episode/label", { symbol }, ifEpisode);
  else throw new Error("Not saved: an episode is chosen. Click a beat to label it.");
}

export function labelFamily(symbol) {
  if (view.family === null) throw new Error("Open a family first.");
  save("family", { family: view.family, symbol });
}

export function mark(edit) {
  const { type, start, end, reach } = chosenInSight("a stretch");
  if (type === "point") throw new Error("Drag across the signal to choose a stretch first.");
  const [start_s, end_s] = reach ?? [start, end];
  if (type === "episode") choose(stretch(start_s, end_s));
  save("stretch", { ...edit, start_s, end_s });
}

// `which` is "start" or "end". The other end may be far out of sight.
export function moveEnd(which, time) {
  const { type, start, end } = { ...view.chosen, [which]: time };
  passing.tool = null;
  changed("choice");
  if (type === "stretch") choose(stretch(start, end));
  else if (type === "episode")
    return saveOnEpisode("episode/move", { span: [start, end] }, ifEpisode);
}

export const undo = () => save("undo", {}, goTo);
export const redo = () => save("redo", {}, goTo);
export const finish = () => save("finish");
export const exportRecord = () => save("export");
