// The header: what was profiled, and the choices of event, task, search and theme.

import { chosenLabels, chosenValues, chosenRange, taskName, tasks, timelines } from "./cells.js";
import { amountOf, selectedSamples, weights } from "./costs.js";
import { LATEST, SIDE_NAMES, isComparison, kindOfTime, profiles, spelledOut } from "./data.js";
import { byId, controlById, element } from "./dom.js";
import { formatAmount, formatCount, formatMany } from "./format.js";
import { formatDuration } from "./recording.js";
import { NONE, SCOPE, bind, choose, state, watch } from "./state.js";
import { describeRange } from "./timeline.js";
import { describeVerdicts } from "./verdicts.js";

export function setUpHeader() {
  const commands = new Set(profiles.flatMap(({ runs }) => runs.map((run) => run.settings.command)));
  const paths = [...commands].filter(Boolean);
  const names = paths.map((command) => command.replace(/^\S*\//, ""));
  document.title = byId("title").textContent = names.join(isComparison ? " → " : "; ") || "Profile";
  byId("title").title = paths.join("\n");
  watch(SCOPE, () => {
    byId("summary").textContent = profiles.map(summary).join("   →   ");
    byId("verdict").textContent = isComparison ? describeVerdicts() : "";
  });

  const events = profiles[LATEST].events.map(({ name, title }) => (isComparison ? name : title));
  fillSelect("event", [...events.entries()]);
  watch(["event"], offerTasks);
  labelAround("basis").hidden = !isComparison;
  for (const choice of /** @type {const} */ (["event", "task", "basis", "shares", "search"])) {
    bind(choice);
  }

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

/**
 * @param {import("./data.js").Profile} profile
 * @param {number} side
 */
function summary({ runs, time, only = [] }, side) {
  const { whole, chosen, total, event } = weights[side];
  const selected = selectedSamples(side);
  const facts = [
    (selected < whole ? `${formatCount(selected)} of ` : "") + formatMany(whole, "sample"),
  ];
  if (state.zoom === 0 && total[0] < chosen) {
    facts[0] += ` (${formatCount(chosen - total[0])} below the threshold)`;
  }
  const unit = event.unit === "events" ? "events" : `of ${kindOfTime(event)}`;
  if (event.count > 0) facts.push(`${formatAmount(amountOf(side, selected), event.unit)} ${unit}`);
  facts.push(...only);
  for (const { key } of chosenLabels()) {
    facts.push(`${key}:${spelledOut(chosenValues(key).join(","))}`);
  }
  const range = chosenRange();
  if (range) {
    facts.push(describeRange(range));
  } else if (time) {
    facts.push(`from ${time.from.toFixed(3)} to ${time.to.toFixed(3)} s`);
  } else if (runs.length > 0 && !isComparison) {
    facts.push(runs.length > 1 ? `${runs.length} runs` : `${formatDuration(runs[0])} elapsed`);
  }
  return (isComparison ? `${SIDE_NAMES[side]}: ` : "") + facts.join(" · ");
}

/** Lists all threads or CPUs, also those without samples of the event, so that a choice lasts. */
function offerTasks() {
  const names = new Map(timelines[0].series.map(({ column, labels }) => [column, labels.thread]));
  const columns = profiles[0].columns.map((column, at) => ({ ...column, thread: names.get(at) }));
  const ofEvent = columns.filter(({ event }) => event === state.event);
  const totals = new Map(ofEvent.map((column) => [taskName(column), column.total]));
  const threads = new Map(columns.map((c) => [taskName(c), c.tid === null ? null : c.thread]));
  /** @type {[number, string][]} */
  const options = tasks.map((task, at) => {
    const name = threads.get(task) ? `: ${spelledOut(String(threads.get(task)))}` : "";
    return [at, `${task}${name} (${formatCount(totals.get(task) ?? 0)})`];
  });
  fillSelect("task", [[NONE, "all tasks"], ...options]);
  const isSeparated = tasks.some((task) => totals.has(task));
  labelAround("task").hidden = !isSeparated || tasks.length < 2;
  if (!isSeparated) choose({ task: NONE });
  controlById("task").value = String(state.task);
}

/**
 * @param {string} id
 * @param {[number, string][]} options
 */
function fillSelect(id, options) {
  const made = options.map(([value, text]) => element("option", { value: String(value) }, text));
  byId(id).replaceChildren(...made);
}

/** @param {string} id */
function labelAround(id) {
  return /** @type {HTMLElement} */ (byId(id).parentElement);
}
