// What is drawn over the signal without fetching it again: the choice, evidence and calipers.

import { box, byId, path, text } from "./dom.js";
import { on, passing, setting, view } from "./store.js";

const AROUND_BEAT_S = 0.12;
const MOST_MARCHING = 40;

export function chosenBeat() {
  const { chosen } = view;
  const isIt = (beat) =>
    chosen?.type === "point" && Math.abs(beat.time - chosen.start) <= AROUND_BEAT_S;
  return passing.drawn?.signal.beats.find(isIt);
}

function drawChoice(frame) {
  const chosen = passing.dragged ?? view.chosen;
  if (!chosen || chosen.end < frame.start || chosen.start > frame.end) return [];
  const [top, isPoint] = [frame.top - 30, chosen.type === "point"];
  const around = isPoint ? Math.max(AROUND_BEAT_S, 3 / frame.perSecond) : 0;
  const [start, end] = chosen.reach ?? [chosen.start - around, chosen.end + around];
  const style = isPoint && !chosenBeat() ? "new" : "";
  const outline = box(style, frame.x(start), frame.x(end), top, frame.bottom, {
    id: "selection",
    rx: 3,
  });
  const grips = Object.entries(isPoint ? {} : { start, end })
    .filter(([which]) => chosen[which] >= frame.start && chosen[which] <= frame.end)
    .map(([which, time]) => {
      const x = frame.x(time);
      return box("grip", x - 5, x + 5, frame.top, frame.top + 24, { rx: 3, "data-end": which });
    });
  return [outline, ...grips];
}

function drawEvidence(frame) {
  const parts = (view.waves ? [] : passing.relied) // the boundaries are shaded in yellow too
    .filter(
      (part) => frame.rowOf(part.lead) && part.end_s > frame.start && part.start_s < frame.end,
    )
    .map(({ lead, start_s, end_s, weight }) =>
      box("relied", frame.x(start_s), frame.x(end_s), ...frame.rowOf(lead), {
        opacity: 0.35 * weight,
      }),
    );
  return [...parts, ...(frame.shade ? passing.shades.map(frame.shade) : [])];
}

// The dashed lines repeat the interval, to show whether waves march through.
function drawCalipers(frame) {
  if (!passing.measure) return [];
  const { from, to, fromY, toY, gain } = passing.measure;
  const [seconds, first] = [Math.abs(to - from), Math.min(from, to)];
  if (first > frame.end || first + seconds < frame.start) return [];
  const upright = (time) => `M${frame.x(time)} ${frame.top}V${frame.bottom}`;
  const marching = [];
  if (seconds > (frame.end - frame.start) / MOST_MARCHING) {
    let time = first - Math.floor((first - frame.start) / seconds) * seconds;
    for (; time <= frame.end; time += seconds) marching.push(upright(time));
  }
  const [x0, x1] = [frame.x(from), frame.x(to)];
  const millivolts = (fromY - toY) / frame.mm / gain;
  const words = [
    `${Math.round(1000 * seconds)} ms`,
    ...(seconds >= 0.2 ? [`${Math.round(60 / seconds)} a minute`] : []),
    ...(setting.calibrated ? [`${millivolts.toFixed(2).replace("-", "−")} mV`] : []),
  ];
  const x = Math.min(Math.max((x0 + x1) / 2, frame.left + 110), frame.right - 110);
  const reading = text(
    "",
    x,
    Math.max(Math.min(fromY, toY) - 8, frame.top + 14),
    words.join(" · "),
  );
  reading.id = "measured";
  const legs = `${upright(from)}${upright(to)}M${x0} ${fromY}H${x1}M${x1 - 6} ${toY}h12`;
  return [path("caliper marching", marching.join("")), path("caliper", legs), reading];
}

on(["choice", "overlay"], () => {
  const frame = passing.drawn?.frame;
  if (frame)
    byId("overlay").replaceChildren(
      ...drawEvidence(frame),
      ...drawChoice(frame),
      ...drawCalipers(frame),
    );
});
