// The whole recording: heart rate, a lane for each kind of episode, and where the view is.

import { box, byId, path, polyline, shape, text } from "./dom.js";
import { move } from "./navigation.js";
import { BELOW, frameOf, timeAxis } from "./paper.js";
import { inView, on, setting, showsSheet, state, view } from "./store.js";
import { inTurn } from "./turns.js";

const [LEFT, RIGHT, TOP] = [70, 6, 4];
const [TALLEST_LANE, MOST_FOR_LANES] = [10, 0.68];
const area = byId("overview");
const markers = shape("g", {});
const isNeedless = () => showsSheet() || setting.duration <= 10;
let frame;

function drawRate({ min, mean, max }, bottom, xOf) {
  const known = [...min, ...max].filter((rate) => rate !== null);
  if (!known.length) return [];
  const [lowest, highest] = [Math.min(...known), Math.max(...known)];
  const step =
    [10, 20, 50, 100].find((one) => (highest - lowest) / one <= (bottom - TOP) / 16) ?? 200;
  const [low, high] = [Math.min(lowest - 5, 60), Math.max(highest + 5, 100)];
  const yOf = (rate) => bottom - ((rate - low) / (high - low)) * (bottom - TOP);
  const parts = [];
  for (let rate = Math.ceil(low / step) * step, last = bottom + 9; rate <= high; rate += step) {
    if (last - yOf(rate) < 13) continue;
    last = yOf(rate);
    parts.push(
      path("rule", `M${LEFT} ${last}H${frame.right}`),
      text("right", LEFT - 5, last + 4, `${rate} bpm`),
    );
  }
  const ranges = min.map((rate, at) =>
    rate === null ? "" : `M${xOf(at)} ${yOf(rate)}V${yOf(max[at])}`,
  );
  const range = shape("path", {
    class: "range",
    d: ranges.join(""),
    "stroke-width": xOf(1) - xOf(0),
  });
  return [...parts, range, path("rate", polyline(mean, xOf, yOf))];
}

function draw() {
  area.toggleAttribute("hidden", isNeedless());
  if (isNeedless()) return;
  const { width, height } = area.getBoundingClientRect();
  const { trend } = state;
  const bottom = height - BELOW;
  frame = {
    ...frameOf({ start: 0, end: setting.duration, left: LEFT, right: width - RIGHT, bottom }),
    top: TOP,
  };
  const binWidth = (frame.right - LEFT) / trend.mean.length;
  const laneHeight = Math.min(TALLEST_LANE, (MOST_FOR_LANES * bottom) / trend.lanes.length);
  const lanesTop = bottom - laneHeight * trend.lanes.length;
  const lanes = trend.lanes.map(([style, name, bins], row) => {
    const y = lanesTop + row * laneHeight;
    const bar = (at) =>
      `M${LEFT + at * binWidth} ${y + 1}h${binWidth + 0.4}v${laneHeight - 2}h${-binWidth - 0.4}z`;
    const caption = text("right", LEFT - 5, y + laneHeight - 1.5, name);
    caption.style.fontSize = `${laneHeight - 0.5}px`;
    return shape("g", { class: `lane ${style}` }, caption, path("inked", bins.map(bar).join("")));
  });
  const rate = drawRate(trend, lanesTop - 3, (at) => LEFT + (at + 0.5) * binWidth);
  area.replaceChildren(...timeAxis(frame, true), ...rate, ...lanes, markers);
  placeMarkers();
}

function placeMarkers() {
  if (area.hasAttribute("hidden") !== isNeedless()) return draw();
  if (!frame) return;
  const marker = (id, [start, end], top, bottom) =>
    box("", frame.x(start), frame.x(end), top, bottom, { id });
  const { chosen } = view;
  markers.replaceChildren(
    marker("here", inView(), 1, frame.bottom),
    chosen ? marker("there", [chosen.start, chosen.end], 0, 3) : "",
  );
}

area.onpointerdown = area.onpointermove = (event) => {
  if (event.type === "pointerdown") area.setPointerCapture(event.pointerId);
  if (!area.hasPointerCapture(event.pointerId)) return;
  const time = frame.time(event.clientX - area.getBoundingClientRect().left);
  inTurn(() => move(time - view.width / 2));
};

on(["state"], draw);
on(["view", "choice"], placeMarkers);
addEventListener("resize", draw);
