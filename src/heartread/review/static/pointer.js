// Clicks, drags and the wheel on the signal. Each is read against what is on the screen right then.

import { moveEnd } from "./actions.js";
import { byId } from "./dom.js";
import { choose, point, scroll, stretch } from "./navigation.js";
import { changed, passing, setting, view } from "./store.js";
import { inTurn } from "./turns.js";

const [LEAST_DRAG_PX, SNAP_PX, SNAP_S] = [5, 7, 0.12];
const WIDEST_TO_ADD_S = 30;
const area = byId("signal");

function spotOf(event) {
  const [bounds, { frame }] = [area.getBoundingClientRect(), passing.drawn];
  const [x, y] = [event.clientX - bounds.left, event.clientY - bounds.top];
  return { x, y, time: Math.min(Number(frame.time(x).toFixed(3)), setting.duration) };
}

function beatNear({ time }) {
  const { frame, signal } = passing.drawn;
  const distance = (other) => Math.abs(other - time);
  const [closest] = signal.beats.map((beat) => beat.time).sort((a, b) => distance(a) - distance(b));
  return distance(closest) <= Math.max(SNAP_S, SNAP_PX / frame.perSecond) ? closest : null;
}

function click(spot, episode, isExtending) {
  const { frame } = passing.drawn;
  const beat = beatNear(spot);
  inTurn(() => {
    const { chosen } = view;
    if (passing.tool === "start" || passing.tool === "end")
      return moveEnd(passing.tool, beat ?? spot.time);
    if (isExtending && chosen) {
      const [start, end] = chosen.reach ?? [chosen.start, chosen.end];
      const around = chosen.type === "point" ? SNAP_S : 0;
      const [low, high] = beat === null ? [spot.time, spot.time] : [beat - SNAP_S, beat + SNAP_S];
      const [a, b] = spot.time < start ? [low, end + around] : [start - around, high];
      return choose(stretch(Math.max(a, 0), b));
    }
    const gap = frame.end - frame.start <= WIDEST_TO_ADD_S ? point(spot.time) : null;
    choose(episode ?? (beat === null ? gap : point(beat)));
  });
}

area.onpointerdown = (down) => {
  if (down.button || !passing.drawn) return;
  const first = spotOf(down);
  const grip = down.target.dataset.end;
  const episode = down.target.closest(".episode")?.place;
  const isMeasuring = passing.tool === "calipers" && !grip && !episode;
  const gain = passing.drawn.frame.gainAt(first.x, first.y);
  let hasMoved = false;
  area.setPointerCapture(down.pointerId);
  area.onpointermove = (event) => {
    const { x, y, time } = spotOf(event);
    hasMoved ||= Math.hypot(x - first.x, isMeasuring ? y - first.y : 0) > LEAST_DRAG_PX;
    if (!hasMoved) return;
    if (isMeasuring) passing.measure = { from: first.time, to: time, fromY: first.y, toY: y, gain };
    else
      passing.dragged = stretch(
        grip ? view.chosen[grip === "start" ? "end" : "start"] : first.time,
        time,
      );
    changed("overlay");
  };
  area.onpointerup = area.onpointercancel = (event) => {
    const [last, { dragged }] = [spotOf(event), passing];
    area.onpointermove = area.onpointerup = area.onpointercancel = passing.dragged = null;
    const time = beatNear(last) ?? last.time;
    if (event.type === "pointercancel") changed("overlay");
    else if (!hasMoved && !grip) click(first, episode, down.shiftKey);
    else if (dragged) inTurn(() => (grip ? moveEnd(grip, time) : choose(dragged)));
  };
};

area.onwheel = (event) => {
  event.preventDefault();
  const pixels = (event.deltaX + event.deltaY) * (event.deltaMode ? 30 : 1);
  inTurn(() => scroll(pixels / 1000));
};
