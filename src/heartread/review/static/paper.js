// ECG paper, and the frame that turns times into pixels and back.

import { ticks } from "./clock.js";
import { path, text } from "./dom.js";

// Above the traces: rows for episodes, then labels, then intervals. Below them: times.
export const ROW_OF_EPISODES = 15;
export const N_EPISODE_ROWS = 3;
export const TOP = N_EPISODE_ROWS * ROW_OF_EPISODES + 32;
export const BELOW = 17;

// `mm` is the side of a small square in pixels; `gainAt(x, y)` gives mm/mV.
export function frameOf({ start, end, left, right, bottom, mm, gainAt }) {
  const perSecond = (right - left) / (end - start);
  return {
    ...{ start, end, left, right, top: TOP, bottom, mm, gainAt, perSecond },
    x: (time) => left + (Math.min(Math.max(time, start), end) - start) * perSecond,
    time: (x) => start + (Math.min(Math.max(x, left), right) - left) / perSecond,
  };
}

// Upright lines keep to the recording's time, so that the paper moves with the signal.
export function grid(frame, from = frame.left) {
  const { left, right, top, bottom, mm } = frame;
  const lines = (step) => {
    const parts = [];
    const origin = left - ((frame.start * frame.perSecond) % step);
    for (
      let x = origin + Math.ceil((from - origin) / step - 1e-6) * step;
      x <= right + 0.1;
      x += step
    )
      parts.push(`M${x.toFixed(1)} ${top}V${bottom}`);
    for (let y = top; y <= bottom + 0.1; y += step) parts.push(`M${from} ${y.toFixed(1)}H${right}`);
    return parts.join("");
  };
  return [path("fine", mm >= 3 ? lines(mm) : ""), path("bold", lines(5 * mm))];
}

export function timeAxis(frame, hasRules) {
  return ticks(frame.start, frame.end).flatMap(([time, words]) => {
    const x = frame.x(time);
    const rule = path("rule", `M${x} ${hasRules ? frame.top : frame.bottom}V${frame.bottom + 4}`);
    return [rule, text(x > frame.right - 30 ? "right" : "middle", x, frame.bottom + 14, words)];
  });
}
