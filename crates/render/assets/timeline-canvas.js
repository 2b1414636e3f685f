// The timeline's picture: an axis, a lane for all threads, and one for each thread name. Only the
// lanes in view are painted.

import { chosenLabels, chosenValues, chosenSeries, valuesOf, timelines } from "./cells.js";
import { endOf, profiles, spelledOut } from "./data.js";
import { element } from "./dom.js";
import { state } from "./state.js";

const LANE_HEIGHT = 16;
const LABEL_WIDTH = 124;
/** The least distance between two times on the axis, in pixels. */
const TICK_ROOM = 110;
/** From this many seconds on, times are those of the clock. */
const LONG_RUN = 120;
const STEPS = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800];
const HOURS = [1, 2, 3, 6, 12, 24, 48, 168, 720];
export const THREAD_STATES = ["running", "ready", "blocked"];

const [{ slices: sliceTimes, originMs }] = timelines;
const usedTimes = sliceTimes.filter(([from, to]) => to > from);
/** The first and the last second of the timeline. */
export const extent = [
  profiles[0].time?.from ?? 0,
  usedTimes.reduce(
    (last, [, to]) => Math.max(last, to),
    profiles[0].time?.to ??
      Math.max(0, ((profiles[0].runs.at(-1)?.ended_ms ?? 0) - originMs) / 1000),
  ),
];
export const isLongRun = extent[1] - extent[0] >= LONG_RUN;

/**
 * @param {number} seconds Since the earliest run began.
 * @param {number} decimals
 */
export function formatMoment(seconds, decimals) {
  if (!isLongRun) return `${seconds.toFixed(decimals)} s`;
  const time = new Date(originMs + 1000 * seconds);
  const day = extent[1] - extent[0] > 86400 ? `${time.getMonth() + 1}/${time.getDate()} ` : "";
  return day + time.toLocaleTimeString("en-GB");
}

export class TimelineCanvas {
  #canvas = element("canvas", {});
  #content = element("div", {}, this.#canvas);
  scroller = element("div", { class: "lanes", tabindex: "0", role: "application" }, this.#content);
  /** @type {string[]} The thread of each lane after the first. */
  threads = [];
  /** @type {Float64Array[]} For each lane, state and column of pixels, the samples a second. */
  #rates = [];
  /** @type {number[]} For each lane, the rate that fills it. */
  #scales = [];
  /** @type {[number, number] | undefined} The seconds that are shown as chosen. */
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

  /** @param {number} seconds */
  #x(seconds) {
    const share = (seconds - extent[0]) / (extent[1] - extent[0]);
    return this.#width * Math.min(1, Math.max(0, share));
  }

  layOut() {
    this.threads = valuesOf("thread").map(([name]) => name);
    this.#content.style.height = `${(this.threads.length + 2) * LANE_HEIGHT}px`;
    const [row, { stackOf }] = [this.#width + 2, timelines[0]];
    const lanes = new Map(this.threads.map((name, at) => [name, at + 1]));
    const rates = ["", ...this.threads].map(() => new Float64Array(THREAD_STATES.length * row));
    const edges = sliceTimes.map((slice) => slice.map((seconds) => this.#x(seconds)));
    const [first, last] = [state.zoom, endOf[state.zoom]];
    const bySlice = new Float64Array(sliceTimes.length);
    const filters = chosenLabels().filter(({ key }) => key !== "thread");
    for (const { labels, sampled, slices, counts } of chosenSeries(0, filters)) {
      for (let cell = 0; cell < sampled.length; cell++) {
        const stack = stackOf[sampled[cell]];
        if (stack >= first && stack < last) bySlice[slices[cell]] += counts[cell];
      }
      const lane = rates[lanes.get(labels.thread ?? "") ?? 0];
      const start = row * Math.max(0, THREAD_STATES.indexOf(labels.state ?? ""));
      for (const slice of slices) {
        // The rate rises at a slice's start and falls at its end, each within a pixel.
        const rate = bySlice[slice] / (sliceTimes[slice][1] - sliceTimes[slice][0]);
        bySlice[slice] = 0;
        for (let edge = 0; edge < 2 && rate > 0; edge++) {
          const [x, step] = [edges[slice][edge], edge === 0 ? rate : -rate];
          lane[start + Math.floor(x)] += step * (1 - (x % 1));
          lane[start + Math.floor(x) + 1] += step * (x % 1);
        }
      }
    }
    for (const lane of rates.slice(1)) {
      for (let at = 0; at < lane.length; at++) {
        if (at % row > 0) lane[at] += lane[at - 1];
        rates[0][at] += lane[at];
      }
    }
    const peaks = rates.map((lane) => {
      let peak = 0;
      for (let x = 0; x < row; x++)
        peak = Math.max(peak, lane[x] + lane[row + x] + lane[2 * row + x]);
      return peak;
    });
    // A thread's states fill its lane. Otherwise the threads share one scale.
    const hasStates = valuesOf("state").length > 0;
    const common = Math.max(0, ...peaks.slice(1));
    this.#scales = peaks.map((peak, lane) => (hasStates || lane === 0 ? peak : common));
    this.#rates = rates;
    this.lane = Math.min(this.lane, this.threads.length);
    this.paint();
  }

  paint() {
    const { clientWidth: width, clientHeight, scrollTop } = this.scroller;
    const height = Math.min(clientHeight, (this.#rates.length + 1) * LANE_HEIGHT);
    const canvas = this.#canvas;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    [canvas.style.width, canvas.style.height] = [`${width}px`, `${height}px`];
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const style = getComputedStyle(canvas);
    const colour = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${style.getPropertyValue("--mono")}`;
    context.textBaseline = "middle";
    const chosen = chosenValues("thread");
    const end = Math.min(this.#rates.length, (scrollTop + height) / LANE_HEIGHT);
    for (let lane = Math.floor(scrollTop / LANE_HEIGHT); lane < end; lane++) {
      const [y, name] = [Math.round((lane + 1) * LANE_HEIGHT - scrollTop), this.threads[lane - 1]];
      context.globalAlpha = chosen.length === 0 || chosen.includes(name) ? 1 : 0.35;
      const hasCursor = lane === this.lane && this.scroller.matches(":focus-visible");
      context.fillStyle = colour(hasCursor ? "chosen" : "raised");
      context.fillRect(0, y, width, LANE_HEIGHT - 1);
      context.fillStyle = colour("text");
      const label = lane === 0 ? "all threads" : spelledOut(name);
      context.fillText(label, 4, y + LANE_HEIGHT / 2, LABEL_WIDTH - 8);
      this.#paintLane(context, lane, y, THREAD_STATES.map(colour));
    }
    context.globalAlpha = 1;
    context.clearRect(0, 0, width, LANE_HEIGHT);
    context.fillStyle = colour("quiet");
    this.#paintAxis(context);
    if (!this.range) return;
    const [from, to] = this.range.map((seconds) => LABEL_WIDTH + this.#x(seconds));
    context.strokeStyle = colour("accent");
    context.strokeRect(from, 0.5, to - from, height - 1);
    [context.globalAlpha, context.fillStyle] = [0.65, colour("pane")];
    context.fillRect(LABEL_WIDTH, LANE_HEIGHT, from - LABEL_WIDTH, height);
    context.fillRect(to, LANE_HEIGHT, width - to, height);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} lane
   * @param {number} y
   * @param {string[]} colours Those of the states.
   */
  #paintLane(context, lane, y, colours) {
    const [rates, full] = [this.#rates[lane], LANE_HEIGHT - 1];
    const row = rates.length / colours.length;
    const bottoms = new Float64Array(row).fill(y + full);
    colours.forEach((colour, kind) => {
      context.fillStyle = colour;
      for (let x = 0; x < row; x++) {
        const height = (full * rates[kind * row + x]) / this.#scales[lane];
        if (!(height > 1e-6)) continue;
        bottoms[x] -= height;
        // Any sample at all leaves a mark.
        const top = Math.min(bottoms[x], y + full - 1);
        context.fillRect(LABEL_WIDTH + x, top, 1, Math.max(height, Number(top < bottoms[x])));
      }
    });
  }

  /** @param {CanvasRenderingContext2D} context */
  #paintAxis(context) {
    const least = ((extent[1] - extent[0]) * TICK_ROOM) / this.#width;
    const steps = [...STEPS, ...HOURS.map((hours) => 3600 * hours)];
    const step = steps.find((seconds) => seconds >= least) ?? least;
    // Clock times are round in the reader's zone.
    const lead = isLongRun ? originMs / 1000 - 60 * new Date(originMs).getTimezoneOffset() : 0;
    for (let tick = Math.ceil((extent[0] + lead) / step); tick * step - lead < extent[1]; tick++) {
      const seconds = tick * step - lead;
      const x = LABEL_WIDTH + Math.round(this.#x(seconds));
      context.fillRect(x, 2, 1, LANE_HEIGHT - 3);
      const label = formatMoment(
        seconds + 1e-3 * Number(isLongRun),
        step < 0.1 ? 2 : Number(step < 1),
      );
      context.fillText(label, x + 4, LANE_HEIGHT / 2);
    }
  }

  /**
   * The lane and the second under the pointer, and whether it is over the lanes' names.
   * @param {MouseEvent} event
   */
  at(event) {
    const { left, top } = this.#content.getBoundingClientRect();
    const x = event.clientX - left - LABEL_WIDTH;
    return {
      lane: Math.floor((event.clientY - top) / LANE_HEIGHT) - 1,
      seconds: extent[0] + Math.min(1, Math.max(0, x / this.#width)) * (extent[1] - extent[0]),
      isOnName: x < 0,
      isOnScrollBar: x >= this.#width,
    };
  }

  /** @param {number} lane */
  moveTo(lane) {
    this.lane = Math.max(0, Math.min(lane, this.threads.length));
    const [top, { scrollTop, clientHeight }] = [this.lane * LANE_HEIGHT, this.scroller];
    this.scroller.scrollTop = Math.min(
      top,
      Math.max(scrollTop, top + 2 * LANE_HEIGHT - clientHeight),
    );
    this.paint();
  }
}
