// The timeline: choosing a range of time, and threads, by pointer and by keys.

import { chosenRange, valuesOf, timelines, withToggled } from "./cells.js";
import { isComparison } from "./data.js";
import { byId, element } from "./dom.js";
import { LABEL_CHOICES, choose, labelChoice, watch } from "./state.js";
import { THREAD_STATES, TimelineCanvas, extent, formatMoment } from "./timeline-canvas.js";

/** A pointer that moves fewer pixels than this has clicked. */
const LEAST_DRAG = 3;
const SHORTEST_RANGE = 0.02;

/** The runs of a comparison have no time in common. */
export const hasTimeline = !isComparison && timelines[0].slices.length > 0 && extent[1] > extent[0];

export function setUpTimeline() {
  if (!hasTimeline) return byId("timeline").remove();
  const picture = new TimelineCanvas();
  picture.scroller.ariaLabel =
    "Timeline: + and - choose a range of time, left and right move it, and with Shift its end. " +
    "Up, down and Enter choose threads.";
  byId("timeline").append(picture.scroller);
  listenToDrags(picture);
  listenToTimelineKeys(picture);
  byId("whole-time").addEventListener("click", () => choose({ range: "" }));

  watch(["range"], () => {
    picture.range = chosenRange();
    byId("whole-time").hidden = !picture.range;
    showRange(picture);
  });
  // The lanes are threads, so choosing threads only marks them.
  const otherLabels = LABEL_CHOICES.filter((choice) => choice !== labelChoice("thread"));
  watch(["event", "task", "zoom", ...otherLabels], () => picture.layOut());
  watch([labelChoice("thread"), "theme"], () => picture.paint());
  watch(["event"], () => {
    const states = valuesOf("state").length > 0 ? THREAD_STATES : [];
    const swatch = (/** @type {string} */ name) =>
      element("i", { style: `background: var(--${name})` });
    byId("state-legend").replaceChildren(...states.flatMap((name) => [swatch(name), name]));
  });
}

/** @param {[number, number]} range */
export function describeRange([from, to]) {
  return `from ${formatMoment(from, 3)} to ${formatMoment(to, 3)}`;
}

/** @param {TimelineCanvas} picture */
function showRange(picture) {
  byId("range").textContent = picture.range
    ? describeRange(picture.range)
    : "Drag to choose a time; click names to choose threads.";
  picture.paint();
}

/**
 * Chooses the range of this start and length, as far as it fits.
 * @param {number} from
 * @param {number} length
 */
function chooseRange(from, length) {
  const size = Math.max(SHORTEST_RANGE, length);
  const start = Math.max(extent[0], Math.min(from, extent[1] - size));
  const isWhole = size >= extent[1] - extent[0] - 0.001;
  choose({ range: isWhole ? "" : `${start.toFixed(3)}..${(start + size).toFixed(3)}` });
}

/**
 * @param {TimelineCanvas} picture
 * @param {number} lane
 */
function toggleLane({ threads }, lane) {
  if (lane === 0) choose({ [labelChoice("thread")]: "" });
  else if (lane - 1 in threads) choose(withToggled("thread", threads[lane - 1]));
}

/** @param {TimelineCanvas} picture */
function listenToDrags(picture) {
  const { scroller } = picture;
  /** @type {{ x: number, seconds: number } | undefined} */
  let anchor;
  const follow = (/** @type {PointerEvent} */ event) => {
    if (!anchor || Math.abs(event.clientX - anchor.x) < LEAST_DRAG) return false;
    const { seconds } = picture.at(event);
    picture.range = [Math.min(anchor.seconds, seconds), Math.max(anchor.seconds, seconds)];
    showRange(picture);
    return true;
  };
  const endDrag = () => {
    [anchor, picture.range] = [undefined, chosenRange()];
    showRange(picture);
  };
  scroller.addEventListener("pointerdown", (event) => {
    const { seconds, isOnScrollBar } = picture.at(event);
    if (event.button !== 0 || isOnScrollBar) return;
    anchor = { x: event.clientX, seconds };
    scroller.setPointerCapture(event.pointerId);
  });
  scroller.addEventListener("pointermove", follow);
  scroller.addEventListener("pointercancel", endDrag);
  scroller.addEventListener("pointerup", (event) => {
    if (!anchor) return;
    const { lane, isOnName } = picture.at(event);
    if (follow(event) && picture.range)
      chooseRange(picture.range[0], picture.range[1] - picture.range[0]);
    else if (isOnName) toggleLane(picture, lane);
    else choose({ range: "" });
    endDrag();
  });
}

/** @param {TimelineCanvas} picture */
function listenToTimelineKeys(picture) {
  const { scroller } = picture;
  for (const name of ["focus", "blur"]) scroller.addEventListener(name, () => picture.paint());
  scroller.addEventListener("keydown", (event) => {
    const [from, to] = chosenRange() ?? extent;
    const length = to - from;
    const sideways = (/** @type {number} */ direction) => {
      if (event.shiftKey) chooseRange(from, Math.min(length * 1.25 ** direction, extent[1] - from));
      else if (picture.range) chooseRange(from + (direction * length) / 2, length);
      else chooseRange(-direction * Infinity, length / 10);
    };
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowLeft: () => sideways(-1),
      ArrowRight: () => sideways(1),
      Home: () => chooseRange(-Infinity, length),
      End: () => chooseRange(Infinity, length),
      "+": () => chooseRange(from + length / 4, length / 2),
      "-": () => chooseRange(from - length / 2, length * 2),
      ArrowUp: () => picture.moveTo(picture.lane - 1),
      ArrowDown: () => picture.moveTo(picture.lane + 1),
      Enter: () => toggleLane(picture, picture.lane),
    };
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey)
      return;
    event.preventDefault();
    actions[event.key]();
  });
}
