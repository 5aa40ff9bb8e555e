// The findings and a resting ECG's conclusion. A click on one goes to it.

import { clockText } from "./clock.js";
import { button, byId, element, say } from "./dom.js";
import { goToFirst, move } from "./navigation.js";
import { ask } from "./server.js";
import { changed, on, passing, set, setting, state } from "./store.js";
import { inTurn } from "./turns.js";

function row({ severity, doubtful }, style, action, ...children) {
  const className = `finding ${style ?? ""} ${severity} ${doubtful ? "doubtful" : ""}`;
  return Object.assign(
    button(className, () => inTurn(action), ...children),
    { disabled: !action },
  );
}

function findingRow(finding) {
  const { topic, text, style } = finding;
  const action =
    style && (() => goToFirst(style, style in setting.categories ? "longest" : "time"));
  return row(finding, style, action, element("b", "", topic), text);
}

async function showOnSheet({ text, has_evidence: hasEvidence }) {
  if (!state.resting.sheet) return move(state.resting.start);
  set({ sheet: true }, "view");
  const overlay = hasEvidence ? (await ask("sheet-evidence"))[text] : null;
  passing.shades = overlay?.shades ?? [];
  say(overlay ? `Yellow marks what the model relied on: ${overlay.note}.` : "");
  changed("overlay");
}

function statementRow(finding) {
  const { text, category } = finding;
  const hasEpisode = state.targets.some(([key]) => key === category);
  const action = () =>
    hasEpisode && !finding.has_evidence ? goToFirst(category, "longest") : showOnSheet(finding);
  return row(finding, category, action, element("b", "", text));
}

function showConclusion({ headline, severity, findings, measurements, caveat, start, end }) {
  byId("conclusion").hidden = !headline;
  if (!headline) return;
  const pair = ([what, value]) =>
    element("div", "", element("dt", "", what), element("dd", "", value));
  byId("conclusion").replaceChildren(
    element("h2", severity, headline),
    ...findings.map(statementRow),
    element("dl", "", ...measurements.map(pair)),
    element("p", "quiet", `From ${clockText(start)} to ${clockText(end)}. ${caveat}`),
  );
}

on(["state"], () => {
  passing.shades = [];
  showConclusion(state.resting);
  byId("findings").replaceChildren(...state.findings.map(findingRow));
  byId("warnings").replaceChildren(
    ...state.resting.warnings.map((words) => element("p", "", words)),
  );
});
