// Times as the report writes them: of the day if the file gives its start, else from the start.

import { setting } from "./store.js";

const DAY_S = 86400;
const TICK_STEPS = [1, 2, 5, 10, 30, 60, 300, 600, 1800, 3600, 10800, 21600, 43200, DAY_S];
const {
  start_s: clockAtStart,
  is_time_of_day: isTimeOfDay,
  counts_days: countsDays,
} = setting.clock;

export function clockText(time, seconds = true) {
  const total = Math.floor(clockAtStart + time + 1e-6);
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  const hours = isTimeOfDay ? two((total / 3600) % 24) : Math.floor(total / 3600);
  const day = isTimeOfDay && countsDays ? ` day ${Math.floor(total / DAY_S) + 1}` : "";
  return `${hours}:${two((total / 60) % 60)}${seconds ? ":" + two(total % 60) : ""}${day}`;
}

// Each with its text, on round times of the clock.
export function ticks(start, end) {
  const fits = (step) => (end - start) / step <= 8;
  const step = TICK_STEPS.find(fits) ?? 5 * DAY_S;
  const found = [];
  let time = Math.ceil((start + clockAtStart) / step) * step - clockAtStart;
  for (; time <= end; time += step) found.push([time, clockText(time, step < 600)]);
  return found;
}

// From "14:05", "14:05:30 day 2" or "90 s"; without a day, the one nearest to `near`.
export function timeOf(words, near) {
  const inSeconds = words.match(/^\s*(\d+(?:[.,]\d+)?)\s*s?\s*$/);
  const onClock = words.match(
    /^\s*(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s*(?:day\s*(\d+))?\s*$/i,
  );
  const meant = inSeconds ? [Number(inSeconds[1].replace(",", "."))] : [];
  if (onClock) {
    const [hours, minutes, seconds, day] = onClock.slice(1).map((part) => part && Number(part));
    const time = 3600 * hours + 60 * minutes + (seconds ?? 0) - clockAtStart;
    const nDays = isTimeOfDay ? Math.ceil(setting.duration / DAY_S) + 1 : 1;
    const days = day ? [day - 1] : [...Array(nDays).keys()];
    meant.push(...days.map((one) => time + one * DAY_S));
    meant.sort((a, b) => Math.abs(a - near) - Math.abs(b - near));
    if (!isTimeOfDay && seconds === undefined) meant.push(60 * hours + minutes);
  }
  const time = meant.find((one) => one >= 0 && one <= setting.duration);
  if (time !== undefined) return time;
  throw new Error(`Type a time from ${clockText(0)} to ${clockText(setting.duration)}.`);
}

export function lengthText(seconds) {
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const [minutes, rest] = [Math.floor(Math.round(seconds) / 60), Math.round(seconds) % 60];
  return minutes < 60
    ? `${minutes} min ${rest} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
