// The chosen leads, one under another.

import { clamp, path, polyline, shape, text } from "./dom.js";
import { BELOW, frameOf, grid, timeAxis, TOP } from "./paper.js";
import { setting } from "./store.js";

const [LEFT, RIGHT] = [70, 6];
const MM_ACROSS = 250; // ten seconds at 25 mm/s; other widths change the speed, not the squares
const WIDEST_ON_PAPER_S = 10;

const squareOf = (size) => (size.width - LEFT - RIGHT) / MM_ACROSS;
export const rowMm = (size, nLeads) => (size.height - TOP - BELOW) / nLeads / squareOf(size);

export function drawStrips(size, { start, width, leads, gain }, signal) {
  const [mm, bottom] = [squareOf(size), size.height - BELOW];
  const rowHeight = (bottom - TOP) / leads.length;
  const gains = signal.leads.map((lead) => gain || lead.gain);
  const gainAt = (_, y) => gains[clamp(Math.floor((y - TOP) / rowHeight), 0, leads.length - 1)];
  const frame = frameOf({
    start,
    end: start + width,
    left: LEFT,
    right: size.width - RIGHT,
    bottom,
    mm,
    gainAt,
  });
  frame.rowOf = (lead) =>
    leads.includes(lead) && [0, 1].map((n) => TOP + (leads.indexOf(lead) + n) * rowHeight);
  const traces = signal.leads.flatMap(({ values, middle }, row) => {
    const centre = TOP + (row + 0.5) * rowHeight;
    const yOf = (value) => clamp(centre - (value - middle) * gains[row] * mm, TOP, bottom);
    return [
      path(
        "ecg",
        polyline(values, (at) => frame.x(signal.times[at]), yOf),
      ),
      text("lead right", LEFT - 5, centre - 2, setting.leads[leads[row]]),
      text(
        `right small ${gains[row] === 10 ? "" : "unusual"}`,
        LEFT - 5,
        centre + 10,
        setting.calibrated ? `${gains[row]} mm/mV` : "no scale",
      ),
    ];
  });
  const isOnPaper = width <= WIDEST_ON_PAPER_S;
  const speed = text("right small", LEFT - 5, TOP - 3, `${MM_ACROSS / width} mm/s`);
  return {
    frame,
    paper: shape(
      "g",
      {},
      ...(isOnPaper ? [...grid(frame), speed] : []),
      ...timeAxis(frame, !isOnPaper),
    ),
    traces: shape("g", {}, ...traces),
  };
}
