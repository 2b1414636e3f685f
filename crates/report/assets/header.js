// The header: what was profiled, and the choices of event, task, search and theme.

import { amountOf, weights } from "./costs.js";
import { LATEST, SIDE_NAMES, isComparison, kindOfTime, profiles } from "./data.js";
import { byId, controlById, element } from "./dom.js";
import { formatAmount, formatCount, formatMany } from "./format.js";
import { formatDuration } from "./recording.js";
import { NONE, choose, state, watch } from "./state.js";

export function setUpHeader() {
  const commands = new Set(profiles.flatMap(({ runs }) => runs.map((run) => run.settings.command)));
  const paths = [...commands].filter(Boolean);
  const names = paths.map((command) => command.replace(/^\S*\//, ""));
  document.title = byId("title").textContent = names.join(isComparison ? " → " : "; ") || "Profile";
  byId("title").title = paths.join("\n");
  watch(["event", "task"], () => {
    byId("summary").textContent = profiles.map(summary).join("   →   ");
  });

  const events = profiles[LATEST].events.map(({ name, title }) => (isComparison ? name : title));
  fillSelect("event", [...events.entries()], 1);
  onInput("event", (value) => choose({ event: Number(value), task: NONE }));
  watch(["event"], () => fillSelect("task", [[NONE, "all tasks"], ...tasks()], 3));
  onInput("task", (value) => choose({ task: Number(value) }));
  labelAround("basis").hidden = !isComparison;
  onInput("basis", (basis) => choose({ basis }));
  onInput("search", (search) => choose({ search }));
  watch(["search"], () => (controlById("search").value = state.search));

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
  const { whole, total, event } = weights[side];
  const facts = [formatMany(whole, "sample")];
  if (total[0] < whole) facts[0] += ` (${formatCount(whole - total[0])} below the threshold)`;
  const unit = event.unit === "events" ? "events" : `of ${kindOfTime(event)}`;
  if (event.count > 0) facts.push(`${formatAmount(amountOf(side, whole), event.unit)} ${unit}`);
  facts.push(...only);
  if (time) {
    facts.push(`from ${time.from.toFixed(3)} to ${time.to.toFixed(3)} s`);
  } else if (runs.length > 0 && !isComparison) {
    facts.push(runs.length > 1 ? `${runs.length} runs` : `${formatDuration(runs[0])} elapsed`);
  }
  return (isComparison ? `${SIDE_NAMES[side]}: ` : "") + facts.join(" · ");
}

/**
 * The threads or CPUs to choose from, which are the columns of the chosen event. A comparison
 * offers none, because ids differ between runs.
 * @returns {[number, string][]}
 */
function tasks() {
  const columns = isComparison ? [] : [...profiles[0].columns.entries()];
  const ofEvent = columns.filter(([, { event }]) => event === state.event);
  return ofEvent.map(([index, { tgid, tid, cpu, total }]) => {
    const ids = Object.entries({ process: tgid, thread: tid, CPU: cpu });
    const name = ids.filter(([, id]) => id !== null).map((pair) => pair.join(" "));
    return [index, `${name.join(", ") || "not separated"} (${formatCount(total)})`];
  });
}

/**
 * @param {string} id
 * @param {[number, string][]} options
 * @param {number} fewest With fewer options than this it is hidden.
 */
function fillSelect(id, options, fewest) {
  const made = options.map(([value, text]) => element("option", { value: String(value) }, text));
  byId(id).replaceChildren(...made);
  labelAround(id).hidden = options.length < fewest;
}

/** @param {string} id */
function labelAround(id) {
  return /** @type {HTMLElement} */ (byId(id).parentElement);
}

/**
 * @param {string} id
 * @param {(value: string) => void} react
 */
function onInput(id, react) {
  byId(id).addEventListener("input", () => react(controlById(id).value));
}
