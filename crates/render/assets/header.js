// The header: what was profiled, what is selected, and the choices of event, search and theme.

import { amountOf } from "./costs.js";
import { LATEST, SIDE_NAMES, eventUnits, isComparison, nounOfEvent } from "./data.js";
import { profiles, spelledOut } from "./data.js";
import { byId, element } from "./dom.js";
import { formatAmount, formatCount, formatMany } from "./format.js";
import { eventKeys } from "./names.js";
import { formatDuration } from "./recording.js";
import { chosenEvent, selectedValues, weights } from "./selection.js";
import { SCOPE, VALUE_CHOICES, bind, choose, state, valueChoices, watch } from "./state.js";
import { describeVerdicts } from "./verdicts.js";

export function setUpHeader() {
  const commands = new Set(profiles.flatMap(({ runs }) => runs.map((run) => run.settings.command)));
  const paths = [...commands].filter(Boolean);
  const names = paths.map((command) => command.replace(/^\S*\//, ""));
  document.title = byId("title").textContent = names.join(isComparison ? " → " : "; ") || "Profile";
  byId("title").title = paths.join("\n");
  watch(SCOPE, () => {
    byId("summary").title = byId("summary").textContent = profiles.map(summary).join("   →   ");
    byId("verdict").textContent = isComparison ? describeVerdicts() : "";
  });

  const events = profiles[LATEST].events.map(({ name, title }, at) =>
    element("option", { value: eventKeys[at] }, isComparison ? name : title),
  );
  byId("event").append(...events);
  /** @type {HTMLElement} */ (byId("basis").parentElement).hidden = !isComparison;
  for (const choice of /** @type {const} */ (["event", "basis", "shares", "search"])) bind(choice);

  const dark = matchMedia("(prefers-color-scheme: dark)");
  const followSystem = () => choose({ theme: dark.matches ? "dark" : "light" });
  dark.addEventListener("change", followSystem);
  followSystem();
  watch(["theme"], () => (document.documentElement.dataset.theme = state.theme));
  byId("theme").addEventListener("click", toggleTheme);
}

export function toggleTheme() {
  choose({ theme: state.theme === "dark" ? "light" : "dark" });
}

/** Whose the selected samples are. Wall-clock time exceeds the run's, so it always says so. */
function whoseSamples() {
  const choices = ["thread", "tid", "pid", "tgid", "cgroup"].flatMap(valueChoices);
  if (!VALUE_CHOICES.some((choice) => choices.includes(choice) && state[choice].length > 0)) {
    const isCut = profiles[0].only?.some((word) => /^(thread|pid|cgroup)\b/.test(word));
    return eventUnits[chosenEvent()] === "wall_time" && !isCut ? " in all threads" : "";
  }
  const [names, ids] = ["thread", "tid"].map(selectedValues);
  if (names.length === 0) return ids.length === 1 ? ` in thread ${ids[0]}` : "";
  if (names.length > 1) return ` in threads of ${formatCount(names.length)} names`;
  return ` in thread ${ids.length === 1 ? `${ids[0]} ` : ""}${spelledOut(names[0])}`;
}

/**
 * @param {import("./data.js").Profile} profile
 * @param {number} side
 */
function summary({ runs, time, only = [] }, side) {
  const { whole, selected, total, event } = weights()[side];
  const facts = [
    (selected < whole ? `${formatCount(selected)} of ` : "") + formatMany(whole, "sample"),
  ];
  if (total[0] < selected) facts[0] += ` (${formatCount(selected - total[0])} below the threshold)`;
  const noun = (event.unit === "events" ? "" : "of ") + nounOfEvent(chosenEvent());
  const amount = `${formatAmount(amountOf(side, selected), event.unit)} ${noun}`;
  if (event.count > 0) facts.push(amount + whoseSamples());
  facts.push(...only);
  if (time) {
    facts.push(`from ${time.from.toFixed(3)} to ${time.to.toFixed(3)} s`);
  } else if (runs.length > 0 && !isComparison) {
    facts.push(runs.length > 1 ? `${runs.length} runs` : `${formatDuration(runs[0])} elapsed`);
  }
  return (isComparison ? `${SIDE_NAMES[side]}: ` : "") + facts.join(" · ");
}
