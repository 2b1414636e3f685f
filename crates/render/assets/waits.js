// What threads were doing in a wall-clock profile: running, ready, or waiting for a kind of thing.

import { timelines } from "./cells.js";
import { chosenEvent, partOfSelection } from "./selection.js";
import { SELECTION, derived } from "./state.js";

/** The waits that are mostly for work. theme.css makes them pale, so that the others stand out. */
export const IDLE_ACTIVITIES = ["child", "poll", "sleep", "blocked"];
/** Each has a colour of its name in theme.css. */
export const ACTIVITIES = [
  ...["running", "ready", "lock", "disk", "peer", "fault", "stopped", "other"],
  ...IDLE_ACTIVITIES,
];

/**
 * An index into `ACTIVITIES`. Samples without a state are of running threads.
 * @param {import("./cells.js").Series} series
 */
export function activityOf({ values }) {
  const activity = ACTIVITIES.indexOf(values.wait ?? values.state ?? "running");
  return activity < 0 ? ACTIVITIES.indexOf("other") : activity;
}

/** The activities of the chosen event, or none if it has no states. */
export const recordedActivities = derived(["event"], () => {
  const series = timelines[0].series.filter(({ event }) => event === chosenEvent());
  const seen = new Set(series.filter(({ values }) => values.state).map(activityOf));
  return ACTIVITIES.filter((_, activity) => seen.has(activity));
});

/** The selection, divided by `recordedActivities`. */
export const weightsByActivity = derived(SELECTION, () =>
  recordedActivities().map((name) =>
    partOfSelection(0, (series) => ACTIVITIES[activityOf(series)] === name),
  ),
);
