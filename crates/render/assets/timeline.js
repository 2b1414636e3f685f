// The timeline: choosing a range of time, and threads, by pointer and by keys.

import { timelines } from "./cells.js";
import { isComparison, nounOfEvent } from "./data.js";
import { byId, showLegend } from "./dom.js";
import { formatAmount } from "./format.js";
import { NO_RATE, laneThreads, rateAt } from "./lanes.js";
import { canMagnify, describeRange, extent, formatMoment } from "./moments.js";
import { inWholeSlices, rangeChoice } from "./moments.js";
import { activityLegend } from "./palette.js";
import { chosenEvent, chosenRange, weights } from "./selection.js";
import { SELECTION, choose, state, watch, withToggled } from "./state.js";
import { TimelineCanvas, laneName } from "./timeline-canvas.js";
import { ACTIVITIES, recordedActivities } from "./waits.js";

/** A pointer that moves fewer pixels than this has clicked. */
const LEAST_DRAG = 3;
/** Within a range, a click that slips must not replace it. */
const LEAST_DRAG_IN_RANGE = 8;
/** An edge of the range can be grasped from so many pixels away. */
const GRIP = 5;
/** A key moves an end by a little over half a range, which passes the middle of a single slice. */
const KEY_STEP = 0.501;

/** The runs of a comparison have no time in common. */
export const hasTimeline = !isComparison && timelines[0].slices.length > 0 && extent[1] > extent[0];

export function setUpTimeline() {
  const picture = new TimelineCanvas();
  picture.scroller.ariaLabel =
    "Timeline: + and - choose a range of time, left and right move it, and with Shift its end. " +
    "Up and down go to a thread, Enter chooses it, and Delete leaves it out.";
  byId("timeline").append(picture.scroller);
  listenToDrags(picture);
  listenToPointing(picture);
  listenToTimelineKeys(picture);
  byId("magnify").addEventListener("click", () =>
    choose({ span: state.span === "run" ? "range" : "run" }),
  );

  watch([...SELECTION, "span", "enlarged"], () => {
    byId("magnify").hidden = !canMagnify();
    byId("magnify").ariaPressed = String(state.span !== "run");
    showRange(picture, chosenRange());
    picture.layOut();
  });
  watch(["theme"], () => picture.paint());
  watch(["event"], () => showLegend("state-legend", activityLegend()));
}

/**
 * @param {TimelineCanvas} picture
 * @param {number[] | undefined} range
 */
function showRange(picture, range) {
  picture.range = range;
  byId("range").textContent = range
    ? describeRange(range)
    : "Drag to choose a time. Click a name to choose its thread, or × to leave it out.";
}

/**
 * Chooses the slices of the range of this start and length, as far as it fits.
 * @param {number} from
 * @param {number} length
 */
function chooseRange(from, length) {
  const start = Math.max(extent[0], Math.min(from, extent[1] - length));
  const range = inWholeSlices(start, start + length);
  const isWhole = range[0] <= extent[0] && range[1] >= extent[1];
  if (range[0] < range[1]) choose({ range: isWhole ? "" : rangeChoice(range) });
}

/**
 * @param {number} lane
 * @param {"only" | "without"} list
 */
function toggleLane(lane, list) {
  if (lane === 0) choose({ "only.thread": [], "without.thread": [] });
  else if (lane - 1 in laneThreads())
    choose(withToggled("thread", list, [laneThreads()[lane - 1]]));
}

/**
 * The end of the range that stays where it is, if `x` is on the other one.
 * @param {TimelineCanvas} picture
 * @param {number} x
 */
function endOppositeTo(picture, x) {
  const range = chosenRange() ?? [];
  const distances = range.map((seconds) => Math.abs(picture.xOf(seconds) - x));
  const least = Math.min(...distances);
  return least <= GRIP ? range[1 - distances.indexOf(least)] : undefined;
}

/** @param {TimelineCanvas} picture */
function listenToDrags(picture) {
  const { scroller } = picture;
  /** @type {ReturnType<TimelineCanvas["at"]> | undefined} */
  let press;
  /** @type {number[] | undefined} */
  let dragged;
  const endDrag = () => {
    press = dragged = undefined;
    showRange(picture, chosenRange());
    picture.paint();
  };
  scroller.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || picture.at(event).part === "scroll bar") return;
    press = picture.at(event);
    scroller.setPointerCapture(event.pointerId);
  });
  scroller.addEventListener("pointermove", (event) => {
    if (!press) return;
    const { x, seconds } = picture.at(event);
    const fixed = press.part === "time" ? endOppositeTo(picture, press.x) : undefined;
    const [from, to] = chosenRange() ?? [NaN, NaN];
    const isInRange = fixed === undefined && press.seconds > from && press.seconds < to;
    const least = isInRange ? LEAST_DRAG_IN_RANGE : LEAST_DRAG;
    // A drag from the names becomes one of time only once it is well over the lanes.
    const isDrag = press.part === "time" ? Math.abs(x - press.x) >= least : x > LEAST_DRAG_IN_RANGE;
    if (!dragged && !isDrag) return;
    dragged = [fixed ?? press.seconds, seconds].sort((a, b) => a - b);
    showRange(picture, inWholeSlices(dragged[0], dragged[1]));
    picture.paint();
  });
  scroller.addEventListener("pointercancel", endDrag);
  scroller.addEventListener("pointerup", () => {
    if (dragged) chooseRange(dragged[0], dragged[1] - dragged[0]);
    else if (press?.part === "name") toggleLane(press.lane, "only");
    else if (press?.part === "cross") toggleLane(press.lane, "without");
    endDrag();
  });
}

/** @param {TimelineCanvas} picture */
function listenToPointing(picture) {
  const [{ scroller }, tip] = [picture, byId("tip")];
  scroller.addEventListener("pointerleave", () => (tip.hidden = true));
  scroller.addEventListener("pointermove", (event) => {
    const { lane, x, seconds, part } = picture.at(event);
    const isOnEdge = part === "time" && endOppositeTo(picture, x) !== undefined;
    scroller.style.cursor = isOnEdge ? "ew-resize" : part === "time" ? "" : "pointer";
    tip.hidden = part !== "time" || !(lane in picture.lanes);
    if (tip.hidden) return;
    const figures = describeColumn(picture.lanes, lane, Math.floor(x));
    tip.textContent = `${formatMoment(seconds, 3)} · ${laneName(lane)}: ${figures}`;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth))}px`;
    tip.style.top = `${event.clientY + 16}px`;
  });
}

/**
 * What a lane has in one column of pixels.
 * @param {import("./lanes.js").Lane[]} lanes
 * @param {number} lane
 * @param {number} x
 */
function describeColumn(lanes, lane, x) {
  const rate = rateAt(lanes[lane], x);
  if (rate === 0) return "no samples";
  const percent = (/** @type {number} */ share) => `${(100 * share).toFixed(0)}%`;
  if (recordedActivities().length > 0) {
    const parts = ACTIVITIES.map((name, at) => ({ name, part: lanes[lane].rates[at]?.[x] ?? 0 }));
    const present = parts.filter(({ part }) => part > NO_RATE).sort((a, b) => b.part - a.part);
    return present.map(({ name, part }) => `${name} ${percent(part / rate)}`).join(", ");
  }
  const [{ event }] = weights();
  const amount = formatAmount(rate * (event.count || 1), event.unit);
  const noun = (event.unit === "events" ? "" : "of ") + nounOfEvent(chosenEvent());
  const all = lanes.slice(1).reduce((sum, other) => sum + rateAt(other, x), 0);
  return `${percent(rate / all)} of all threads' samples, ${amount} ${noun} a second`;
}

/** @param {TimelineCanvas} picture */
function listenToTimelineKeys(picture) {
  const { scroller } = picture;
  for (const name of ["focus", "blur"]) scroller.addEventListener(name, () => picture.paint());
  scroller.addEventListener("keydown", (event) => {
    const [from, to] = chosenRange() ?? extent;
    const [length, step] = [to - from, KEY_STEP * (to - from)];
    const sideways = (/** @type {number} */ direction) => {
      const resized = direction > 0 ? length + step : length * 0.8;
      if (event.shiftKey) chooseRange(from, Math.min(resized, extent[1] - from));
      else if (picture.range) chooseRange(from + direction * step, length);
      else chooseRange(-direction * Infinity, length / 10);
    };
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowLeft: () => sideways(-1),
      ArrowRight: () => sideways(1),
      Home: () => chooseRange(-Infinity, length),
      End: () => chooseRange(Infinity, length),
      "+": () => chooseRange(from + step / 2, length - step),
      "-": () => chooseRange(from - step, length + 2 * step),
      ArrowUp: () => picture.moveTo(picture.lane - 1),
      ArrowDown: () => picture.moveTo(picture.lane + 1),
      Enter: () => toggleLane(picture.lane, "only"),
      Delete: () => toggleLane(picture.lane, "without"),
    };
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey)
      return;
    event.preventDefault();
    actions[event.key]();
  });
}
