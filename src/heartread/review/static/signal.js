// Fetching the signal in view, and drawing it as strips or as the sheet.

import { drawBeats, drawEpisodes, drawPWaves, drawShades } from "./annotations.js";
import { byId } from "./dom.js";
import { ask } from "./server.js";
import { drawSheet } from "./sheet.js";
import { changed, inView, on, passing, showsSheet, state, view } from "./store.js";
import { drawStrips, rowMm } from "./strips.js";
import { latestOnly } from "./turns.js";

const showSignal = latestOnly(async () => {
  const [start, end] = inView();
  const { leads, gain, filtered, waves } = view;
  const sheet = showsSheet() && state.resting;
  const width = sheet ? end - start : view.width;
  const size = byId("signal").getBoundingClientRect();
  const row_mm = rowMm(size, leads.length);
  const signal = await ask("signal", { start, width, lead: leads, row_mm, filtered, waves });
  const { frame, paper, traces } = sheet
    ? drawSheet(size, sheet)
    : drawStrips(size, { start, width, leads, gain }, signal);
  byId("plot").replaceChildren(
    paper,
    ...drawShades(frame, signal),
    ...drawPWaves(frame, signal),
    traces,
    drawBeats(frame, signal),
    ...drawEpisodes(frame, signal),
  );
  passing.drawn = { frame, signal };
  changed("overlay");
});

on(["state", "view"], showSignal);
addEventListener("resize", showSignal);
