// The timeline's picture: an axis, a lane for the chosen threads together, and one for each thread
// name. Only the lanes in view are painted.

import { spelledOut } from "./data.js";
import { element } from "./dom.js";
import { NO_RATE, acrossSpan, laneThreads, measureLanes } from "./lanes.js";
import { formatMoment, isLongRun, originMs, shownSpan } from "./moments.js";
import { activityColours } from "./palette.js";
import { isValueKept } from "./selection.js";
import { state } from "./state.js";

const AXIS_HEIGHT = 16;
const LANE_HEIGHTS = { least: 16, most: 160 };
const LABEL_WIDTH = 140;
/** The width of the sign after a lane's name, which leaves the thread out. */
const CROSS_WIDTH = 18;
/** The least distance between two times on the axis, in pixels. */
const TICK_ROOM = 110;
const STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800];
const HOURS = [1, 2, 3, 6, 12, 24, 48, 168, 720];

/** @param {number} lane */
export function laneName(lane) {
  if (lane > 0) return spelledOut(laneThreads()[lane - 1]);
  const areAllKept = laneThreads().every((name) => isValueKept("thread", name));
  return areAllKept ? "all threads" : "chosen threads";
}

export class TimelineCanvas {
  #canvas = element("canvas", {});
  #content = element("div", {}, this.#canvas);
  scroller = element("div", { class: "lanes", tabindex: "0", role: "application" }, this.#content);
  /** @type {import("./lanes.js").Lane[]} */
  lanes = [];
  #laneHeight = LANE_HEIGHTS.least;
  /** @type {number[] | undefined} The seconds that are shown as chosen. */
  range;
  /** The lane that the keyboard's cursor is on. */
  lane = 0;

  constructor() {
    this.scroller.addEventListener("scroll", () => this.paint());
    new ResizeObserver(() => this.layOut()).observe(this.scroller);
  }

  get #width() {
    return Math.max(1, this.scroller.clientWidth - LABEL_WIDTH);
  }

  /**
   * The column of pixels that a time is in.
   * @param {number} seconds
   */
  xOf(seconds) {
    return this.#width * acrossSpan(seconds);
  }

  layOut() {
    const [count, { least, most }] = [laneThreads().length + 1, LANE_HEIGHTS];
    const room = state.enlarged === "timeline" ? this.scroller.clientHeight - AXIS_HEIGHT : 0;
    this.#laneHeight = Math.max(least, Math.min(most, Math.floor(room / count)));
    this.#content.style.height = `${AXIS_HEIGHT + count * this.#laneHeight}px`;
    this.lanes = measureLanes(this.#width);
    this.lane = Math.min(this.lane, count - 1);
    this.paint();
  }

  paint() {
    const [{ clientWidth: width, clientHeight, scrollTop }, step] = [
      this.scroller,
      this.#laneHeight,
    ];
    const height = Math.min(clientHeight, AXIS_HEIGHT + this.lanes.length * step);
    const canvas = this.#canvas;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    [canvas.style.width, canvas.style.height] = [`${width}px`, `${height}px`];
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const style = getComputedStyle(canvas);
    const colour = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${style.getPropertyValue("--mono")}`;
    context.textBaseline = "middle";
    const end = Math.min(this.lanes.length, (scrollTop + height) / step);
    for (let lane = Math.floor(scrollTop / step); lane < end; lane++) {
      const [y, name] = [
        Math.round(AXIS_HEIGHT + lane * step - scrollTop),
        laneThreads()[lane - 1],
      ];
      context.globalAlpha = lane === 0 || isValueKept("thread", name) ? 1 : 0.3;
      const hasCursor = lane === this.lane && this.scroller.matches(":focus-visible");
      context.fillStyle = colour(hasCursor ? "chosen" : "raised");
      context.fillRect(0, y, width, step - 1);
      context.fillStyle = colour("text");
      context.fillText(laneName(lane), 4, y + step / 2, LABEL_WIDTH - CROSS_WIDTH - 6);
      context.fillStyle = colour("quiet");
      const sign = state["without.thread"].includes(name) ? "+" : "×";
      if (lane > 0) context.fillText(sign, LABEL_WIDTH - CROSS_WIDTH + 5, y + step / 2);
      this.#paintLane(context, this.lanes[lane], y);
    }
    context.globalAlpha = 1;
    context.clearRect(0, 0, width, AXIS_HEIGHT);
    context.fillStyle = colour("quiet");
    this.#paintAxis(context);
    if (!this.range) return;
    const [from, to] = this.range.map((seconds) => LABEL_WIDTH + this.xOf(seconds));
    [context.globalAlpha, context.fillStyle] = [0.65, colour("pane")];
    context.fillRect(LABEL_WIDTH, AXIS_HEIGHT, from - LABEL_WIDTH, height);
    context.fillRect(to, AXIS_HEIGHT, width - to, height);
    [context.globalAlpha, context.strokeStyle] = [1, colour("accent")];
    context.strokeRect(from, 0.5, to - from, height - 1);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {import("./lanes.js").Lane} lane
   * @param {number} y
   */
  #paintLane(context, { rates, scale }, y) {
    const full = this.#laneHeight - 1;
    const bottoms = new Float64Array(this.#width).fill(y + full);
    rates.forEach((ofActivity = new Float64Array(), activity) => {
      context.fillStyle = activityColours()[activity];
      for (let x = 0; x < bottoms.length; x++) {
        if (!(ofActivity[x] > NO_RATE)) continue;
        const height = (full * ofActivity[x]) / scale;
        bottoms[x] -= height;
        // Any sample at all leaves a mark.
        const top = Math.min(bottoms[x], y + full - 1);
        context.fillRect(LABEL_WIDTH + x, top, 1, Math.max(height, Number(top < bottoms[x])));
      }
    });
  }

  /** @param {CanvasRenderingContext2D} context */
  #paintAxis(context) {
    const [first, last] = shownSpan();
    const least = ((last - first) * TICK_ROOM) / this.#width;
    const steps = [...STEPS, ...HOURS.map((hours) => 3600 * hours)];
    const step = steps.find((seconds) => seconds >= least) ?? least;
    // Clock times are round in the reader's zone.
    const lead = isLongRun ? originMs / 1000 - 60 * new Date(originMs).getTimezoneOffset() : 0;
    for (let tick = Math.ceil((first + lead) / step); tick * step - lead < last; tick++) {
      const seconds = tick * step - lead;
      const x = LABEL_WIDTH + Math.round(this.xOf(seconds));
      context.fillRect(x, 2, 1, AXIS_HEIGHT - 3);
      const label = formatMoment(seconds, step < 0.1 ? 2 : Number(step < 1));
      context.fillText(label, x + 4, AXIS_HEIGHT / 2);
    }
  }

  /**
   * The lane, the column of pixels and the second under the pointer, and the part that it is over.
   * @param {MouseEvent} event
   */
  at(event) {
    const { left, top } = this.#content.getBoundingClientRect();
    const [x, [first, last]] = [event.clientX - left - LABEL_WIDTH, shownSpan()];
    const isOnAxis = event.clientY - this.scroller.getBoundingClientRect().top < AXIS_HEIGHT;
    /** @type {"name" | "cross" | "time" | "scroll bar"} */
    let part = x < this.#width ? "time" : "scroll bar";
    if (x < 0) part = x < -CROSS_WIDTH ? "name" : "cross";
    return {
      lane: isOnAxis ? 0 : Math.floor((event.clientY - top - AXIS_HEIGHT) / this.#laneHeight),
      x,
      seconds: first + Math.min(1, Math.max(0, x / this.#width)) * (last - first),
      part,
    };
  }

  /** @param {number} lane */
  moveTo(lane) {
    this.lane = Math.max(0, Math.min(lane, this.lanes.length - 1));
    const [top, { scrollTop, clientHeight }] = [this.lane * this.#laneHeight, this.scroller];
    const lowest = top + AXIS_HEIGHT + this.#laneHeight - clientHeight;
    this.scroller.scrollTop = Math.min(top, Math.max(scrollTop, lowest));
    this.paint();
  }
}
