// How each profile was recorded, and what was lost on the way.

import { timelines } from "./cells.js";
import { SIDE_NAMES, isComparison, nounOfEvent, profiles, verdicts } from "./data.js";
import { byId, element } from "./dom.js";
import { formatAmount, formatCount } from "./format.js";

export function setUpRecording() {
  profiles.at(-1)?.warnings.push(...(verdicts?.warnings ?? []));
  profiles.forEach((profile, side) => {
    const facts = [
      ...profile.runs.map(runFacts),
      ...profile.events.map(eventFacts),
      bookFacts(profile, side),
    ];
    byId("recording").append(
      element(
        "div",
        { class: "side" },
        ...(isComparison ? [element("h3", {}, SIDE_NAMES[side])] : []),
        ...profile.warnings.map((warning) => element("p", { class: "note" }, warning)),
        element("div", { class: "facts" }, ...facts),
      ),
    );
  });
  const warnings = profiles.flatMap((profile) => profile.warnings).length;
  if (warnings > 0) {
    byId("recording-tab").append(" ", element("b", { class: "worse" }, `⚠ ${warnings}`));
  }
}

/** @param {import("./data.js").Run} run */
export function formatDuration(run) {
  return formatAmount((run.ended_ms - run.started_ms) * 1e6, "nanoseconds");
}

/**
 * @param {string} title
 * @param {[string, string][]} facts Those with no value are left out.
 */
function factList(title, facts) {
  const known = facts.filter(([, value]) => value !== "");
  const items = known.flatMap(([name, value]) => [
    element("dt", {}, name),
    element("dd", {}, value),
  ]);
  return element("div", {}, element("h3", {}, title), element("dl", {}, ...items));
}

/** @param {import("./data.js").Run} run */
function runFacts(run) {
  return factList("Run", [
    ...Object.entries(run.settings),
    ["host", run.host],
    ["started", new Date(run.started_ms).toLocaleString()],
    ["duration", formatDuration(run) + (run.finished ? "" : ", unfinished")],
  ]);
}

/**
 * @param {import("./data.js").SampledEvent} event
 * @param {number} index
 */
function eventFacts(event, index) {
  const modes = [event.user && "user space", event.kernel && "kernel"].filter(Boolean);
  const unit = (event.unit === "events" ? "" : "ns of ") + nounOfEvent(index);
  return factList(`Event ${event.title}`, [
    ["meaning", event.description],
    ["one sample", event.count > 0 ? `${formatCount(event.count)} ${unit}` : ""],
    ["in place of", event.stands_in_for ?? ""],
    ["sampled in", modes.join(" and ")],
    ["processor", event.processor],
  ]);
}

/**
 * @param {import("./data.js").Profile} profile
 * @param {number} side
 */
function bookFacts({ books }, side) {
  const { series, stackOf } = timelines[side];
  let shown = 0;
  for (const { sampled, counts } of series) {
    counts.forEach((count, cell) => (shown += stackOf[sampled[cell]] > 0 ? count : 0));
  }
  const ifAny = (/** @type {number} */ count) => (count > 0 ? formatCount(count) : "");
  return factList("Samples and losses", [
    ["received from the kernel", formatCount(books.received)],
    // A sample counts for as much as its own period, so this may be more than were received.
    ["on this page, weighed by period", formatCount(shown)],
    ["lost by the kernel", formatCount(books.lost_by_kernel)],
    ["outside any mapping", formatCount(books.unplaced.no_mapping)],
    ["in unknown tasks", ifAny(books.unplaced.task_unknown)],
    ["in guests", ifAny(books.unplaced.guest_mode)],
    ["otherwise unplaced", ifAny(books.unplaced.other)],
    ["driver overflows", ifAny(books.driver_overflows)],
    ["throttled", books.throttled.join(", ") || "no"],
  ]);
}
