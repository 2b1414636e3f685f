// The table of traced calls, and the histogram of their durations.

import { CALLS, CALL_TIME, callStatsBy, histogramOf, tracedSeries } from "./call-stats.js";
import { barCell, textColumn } from "./columns.js";
import { LATEST, NONE, SIDE_NAMES, isComparison, latencies, profiles, spelledOut } from "./data.js";
import { button, byId, element } from "./dom.js";
import { formatAmount, formatCount, formatMany } from "./format.js";
import { eventKeys } from "./names.js";
import { chosenEvent, isValueKept } from "./selection.js";
import { SELECTION, bind, choose, state, watch } from "./state.js";
import { Table } from "./table.js";

/** @typedef {import("./call-stats.js").CallStats} CallStats */

export const hasTracedCalls = CALLS !== NONE;
/** At most so many bars of the histogram have their durations written below them. */
const MOST_TICKS = 4;

/** @param {number} nanoseconds */
const formatTime = (nanoseconds) => formatAmount(nanoseconds, "nanoseconds");

export function setUpTracedCalls() {
  bind("rows");
  profiles.forEach((_, side) => setUpCallTable(side));
  watch([...SELECTION, "overview"], () => state.overview === "traced" && showHistogram());
}

/**
 * Only the events of calls have their labels, so choosing one of those goes to such an event.
 * @param {string} key
 * @param {string[]} values
 */
function chooseCalls(key, values) {
  const isTraced = [CALLS, CALL_TIME].includes(chosenEvent());
  const event = isTraced ? state.event : (eventKeys[CALL_TIME] ?? eventKeys[CALLS]);
  const wereChosen = String(state[`only.${key}`]) === String(values);
  choose({ event, [`only.${key}`]: wereChosen ? [] : values, [`without.${key}`]: [] });
}

/** @param {number} side */
function setUpCallTable(side) {
  /** @type {{ value: string, stats?: CallStats }[]} */
  let rows = [];
  let wholeTime = 0;
  /** @type {(title: string, part: keyof CallStats, format: (n: number) => string) => import("./columns.js").Column} */
  const column = (title, part, format) => ({
    title,
    width: "5.6em",
    isNumber: true,
    value: ({ id }) => rows[id].stats?.[part] ?? -1,
    cell: ({ id }) => {
      const figure = rows[id].stats?.[part];
      const fill = part === "total" ? (figure ?? 0) / (wholeTime || 1) : 0;
      return barCell(figure ? format(figure) : "", fill, "total");
    },
  });
  const columns = [
    column("Total", "total", formatTime),
    column("Calls", "calls", formatCount),
    column("Errors", "errors", formatCount),
    column("Median", "median", formatTime),
    column("99%", "percentile99", formatTime),
    column("Longest", "longest", formatTime),
    textColumn(
      isComparison ? SIDE_NAMES[side] : "Name",
      (id) => spelledOut(rows[id].value),
      "name",
    ),
  ];
  const table = new Table(`Traced calls${isComparison ? `, ${SIDE_NAMES[side]}` : ""}`, columns, {
    open: (id) => chooseCalls(state.rows, [rows[id].value]),
  });
  byId("traced-tables").append(table.root);

  watch([...SELECTION, "overview", "rows", "tables"], () => {
    if (state.overview !== "traced") return;
    // Those that are not chosen keep their rows, without figures, so that they can be chosen instead.
    const offered = new Set(tracedSeries(side, state.rows).map(({ values }) => values[state.rows]));
    const stats = callStatsBy(side, state.rows);
    rows = [...offered].flatMap((value) => (value ? [{ value, stats: stats.get(value) }] : []));
    wholeTime = [...stats.values()].reduce((sum, { total }) => sum + total, 0);
    const costs = rows.map(({ stats }, id) => ({ id, own: [], total: [stats?.calls ?? 0] }));
    table.show(costs, `No traced call${state.rows === "file" ? " on a file" : ""} is selected.`);
    const chosen = state[`only.${state.rows}`];
    table.mark(
      rows.findIndex(({ value }) => chosen.includes(value)),
      "anywhere",
    );
  });
}

function showHistogram() {
  const all = histogramOf(LATEST, tracedSeries(LATEST, "latency"));
  const [first, last] = [all.findIndex((b) => b.calls > 0), all.findLastIndex((b) => b.calls > 0)];
  const buckets = all.slice(first, last + 1);
  const most = Math.max(...buckets.map(({ calls }) => calls));
  const tickEvery = Math.ceil(buckets.length / MOST_TICKS);
  const bars = buckets.map(({ value, start, calls, time }, at) => {
    const title = `${value}: ${formatMany(calls, "call")}, ${formatTime(time)} in all. Click for these and all slower.`;
    const slower = latencies.slice(first + at).map((bucket) => bucket.value);
    const bar = button({ title, "aria-label": title }, "", () => chooseCalls("latency", slower));
    bar.classList.toggle("left-out", !isValueKept("latency", value));
    // On a linear scale, the few slow calls that matter would have no height.
    bar.style.setProperty("--fill", `${(100 * Math.log1p(calls)) / Math.log1p(most)}%`);
    if (at % tickEvery === 0) bar.append(element("span", {}, formatTime(start)));
    return bar;
  });
  byId("histogram").replaceChildren(...bars);
  const scale = `${isComparison ? "after, " : ""}log scale to ${formatMany(most, "call")}`;
  byId("histogram-note").textContent = bars.length > 0 ? scale : "No selected call was timed.";
}
