// The report's twelve-lead sheet. Time runs on across its columns, so one frame serves them all.

import { box, path, shape, text } from "./dom.js";
import { BELOW, frameOf, grid, timeAxis, TOP } from "./paper.js";

export function drawSheet(size, { start, end, sheet }) {
  const mm = Math.min((size.width - 2) / sheet.width, (size.height - TOP - BELOW) / sheet.height);
  const edge = (size.width - sheet.width * mm) / 2;
  const [left, right, bottom] = [
    edge + sheet.margin * mm,
    edge + sheet.width * mm,
    TOP + sheet.height * mm,
  ];
  const baselines = sheet.baselines.map((y) => TOP + y * mm);
  const gainAt = (x, y) => {
    const distances = baselines.map((one) => Math.abs(one - y));
    const inRow = sheet.traces.filter(
      ({ panel }) => panel.row === distances.indexOf(Math.min(...distances)),
    );
    return (
      (inRow.findLast(({ panel }) => frame.x(start + panel.start_s) <= x) ?? inRow[0])?.gain ?? 10
    );
  };
  const frame = frameOf({ start, end, left, right, bottom, mm, gainAt });
  frame.rowOf = () => false;
  frame.shade = ({ x, row, width, opacity }) =>
    box(
      "relied",
      edge + x * mm,
      edge + (x + width) * mm,
      baselines[row] - 12 * mm,
      baselines[row] + 11 * mm,
      { opacity },
    );

  const placed = (y, scale, drawn) =>
    shape("g", { transform: `translate(${edge} ${y}) scale(${scale})` }, drawn);
  const pulses = sheet.gains.map(([first, last], row) =>
    placed(
      baselines[row],
      mm,
      path("ecg", `M1 0h1.5v${-first}h2.5v${first - last}h2.5v${last}h1.5`),
    ),
  );
  const traces = sheet.traces.flatMap(({ panel, gain, path: d, fault }) => {
    const note = fault ? ` · ${fault}, not used` : gain === 10 ? "" : ` · ${gain} mm/mV`;
    const y = baselines[panel.row];
    return [
      placed(y, mm / 10, path(`ecg ${fault ? "unused" : ""}`, d)),
      text(
        `lead ${note ? "unusual" : ""}`,
        frame.x(start + panel.start_s) + 2,
        y - 9 * mm,
        panel.lead + note,
      ),
    ];
  });
  const scale = text("small", edge, TOP - 3, "25 mm/s");
  return {
    frame,
    paper: shape("g", {}, ...grid(frame, edge), ...timeAxis(frame, false), scale),
    traces: shape("g", {}, ...pulses, ...traces),
  };
}
