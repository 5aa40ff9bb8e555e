// What was found, drawn over the signal: episodes, labels, intervals and waves.

import { box, path, shape, text } from "./dom.js";
import { N_EPISODE_ROWS, ROW_OF_EPISODES } from "./paper.js";
import { setting } from "./store.js";

const [LETTER_WIDTH, FEWEST_LETTERS] = [6.4, 8];

export function drawShades(frame, { episodes, waves = [] }) {
  const across = (style, start, end) =>
    box(style, frame.x(start), frame.x(end), frame.top, frame.bottom);
  return [
    ...episodes
      .filter(({ category }) => setting.categories[category].shaded)
      .map(({ category, start, end }) => across(`shade ${category}`, start, end)),
    ...waves.map(([name, start, end]) => across(`wave wave-${name}`, start, end)),
  ];
}

// The longest take the upper rows. Where more overlap than there are rows, the shorter lies on top.
export function drawEpisodes(frame, { episodes }) {
  const rows = Array.from({ length: N_EPISODE_ROWS }, () => []);
  for (const episode of episodes.toSorted((a, b) => b.end - b.start - (a.end - a.start))) {
    const isApart = (other) => other.end <= episode.start || other.start >= episode.end;
    (rows.find((row) => row.every(isApart)) ?? rows.at(-1)).push(episode);
  }
  const nEmpty = rows.filter((row) => !row.length).length;
  return rows.flatMap((row, at) =>
    row.map((episode) => drawBand(frame, episode, row, (at + nEmpty) * ROW_OF_EPISODES)),
  );
}

// Its caption may run past its end, as far as the next band in its row.
function drawBand(frame, episode, row, y) {
  const [left, right] = [frame.x(episode.start), frame.x(episode.end)];
  const later = row.filter((other) => other.start > episode.start);
  const room = Math.min(frame.right, ...later.map((other) => frame.x(other.start))) - left - 3;
  const { caption, category } = episode;
  const nLetters = Math.floor(room / LETTER_WIDTH);
  const words = caption.length <= nLetters ? caption : `${caption.slice(0, nLetters - 1)}…`;
  const band = shape(
    "g",
    { class: `episode ${category}` },
    shape("title", {}, caption),
    box("", left, Math.max(right, left + 3), y, y + ROW_OF_EPISODES - 1),
    nLetters >= FEWEST_LETTERS ? text("", left + 3, y + 11, words) : "",
  );
  return Object.assign(band, { place: episode });
}

export function drawBeats(frame, { beats }) {
  const seconds = frame.end - frame.start;
  const labels = beats
    .filter((beat) => seconds <= 30 || beat.letter !== "N")
    .map(({ time, style, letter, corrected, doubtful }) => {
      const x = frame.x(time);
      if (seconds > 60) return box(`inked ${style}`, x - 1, x + 1, frame.top - 26, frame.top - 16);
      const words = letter + (corrected ? "✓" : doubtful ? "?" : "");
      return text(`beat ${style} ${doubtful ? "doubtful" : ""}`, x, frame.top - 15, words);
    });
  const intervals = beats
    .filter(
      ({ time, interval }) =>
        interval * frame.perSecond > 26 && time - interval / 2 > frame.start + 0.2,
    )
    .map(({ time, interval }) =>
      text(
        "middle small",
        frame.x(time - interval / 2),
        frame.top - 3,
        Math.round(1000 * interval),
      ),
    );
  return shape(
    "g",
    { class: seconds > 10 ? "dense" : "" },
    ...labels,
    ...(seconds > 10 ? [] : intervals),
  );
}

// As in the report, a P wave that no beat follows is a capital.
export function drawPWaves(frame, { p_waves: pWaves = [] }) {
  return pWaves.map(([time, isConducted]) =>
    shape(
      "g",
      { class: `p-wave ${isConducted ? "" : "blocked"}` },
      text("", frame.x(time), frame.top + 11, isConducted ? "p" : "P"),
      path("", `M${frame.x(time)} ${frame.top + 15}V${frame.bottom}`),
    ),
  );
}
