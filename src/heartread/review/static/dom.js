// Making elements. Text is only ever set as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { onclick });
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export const path = (className, d) => shape("path", { class: className, d });
export const text = (className, x, y, words) => shape("text", { class: className, x, y }, words);

export function box(className, left, right, top, bottom, more = {}) {
  const size = { width: Math.max(right - left, 1), height: Math.max(bottom - top, 0) };
  return shape("rect", { class: className, x: left, y: top, ...size, ...more });
}

// Path data through the points, broken where a value is null.
export function polyline(values, xOf, yOf) {
  const point = (value, at) =>
    `${(values[at - 1] ?? null) === null ? "M" : "L"}${xOf(at).toFixed(1)} ${yOf(value).toFixed(1)}`;
  return values.map((value, at) => (value === null ? "" : point(value, at))).join("");
}

export function say(words, isError = false) {
  Object.assign(byId("status"), { textContent: words, className: isError ? "error" : "" });
}

export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const clamp = (value, low, high) => Math.max(Math.min(value, high), low);
