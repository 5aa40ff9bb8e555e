// What the modules share, and how they hear that it has changed.

import { ask, TOKEN } from "./server.js";

// What no correction changes: leads, clock, and the words and keys of labels, marks and categories.
export const setting = await ask("setting");

// What any correction may change: findings, trend, families.
export const state = await ask("state");

export const isResting = Boolean(state.resting.headline) && setting.duration <= 120;

// The reviewer's place, which a reload keeps.
export const view = {
  start: 0,
  width: 10,
  leads: setting.first_leads,
  gain: 0, // in mm/mV; 0 is whatever fits
  filtered: false,
  waves: false,
  sheet: isResting,
  chosen: null, // a place: a point, a stretch or an episode
  target: "episode",
  order: "time",
  cursor: null, // the last place that was stepped to
  tab: "families",
  split: true,
  family: null,
  page: 0,
  ...JSON.parse(sessionStorage.getItem(TOKEN)),
};
addEventListener("pagehide", () => sessionStorage.setItem(TOKEN, JSON.stringify(view)));

// What lasts only a moment.
export const passing = {
  drawn: null, // the signal on the screen, and its frame
  tool: null, // "calipers", or the end that the next click moves: "start" or "end"
  dragged: null, // a span that is being dragged
  measure: null,
  relied: [],
  shades: [],
};

const events = new EventTarget();

// The topics are "state", "view", "choice", "overlay" and "family".
export function on(topics, listener) {
  for (const topic of topics) events.addEventListener(topic, () => listener());
}

export function changed(...topics) {
  for (const topic of topics) events.dispatchEvent(new Event(topic));
}

export function set(changes, ...topics) {
  Object.assign(view, changes);
  changed(...topics);
}

export const showsSheet = () => view.sheet && Boolean(state.resting.sheet);

export function inView() {
  const { start, end } = state.resting;
  return showsSheet() ? [start, end] : [view.start, view.start + view.width];
}

export function isInSight(place) {
  const [start, end] = inView();
  return Boolean(place) && place.end >= start && place.start <= end;
}
