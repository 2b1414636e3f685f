// One side's flame graph, whose boxes stand for the stacks of the chosen tree. Only the levels in view are painted.

import { measure } from "./costs.js";
import { NONE, labelOf } from "./data.js";
import { element } from "./dom.js";
import { flameTree } from "./flame-tree.js";
import { selectedFunction } from "./functions.js";
import { activityShares, colourOf, neutralColour } from "./palette.js";

const LEVEL_HEIGHT = 18;
/** The foot of a box divides its wall-clock time by activity. */
const STRIP_HEIGHT = 3;
/**
 * The least width of a box, in pixels. Narrower frames are drawn together as one grey box, without
 * their callees.
 */
const NARROWEST_BOX = 1;

/**
 * A box that stands for several narrow frames has the stack NONE.
 * @typedef {{ stack: number, x: number, width: number }} Box
 */

export class FlameCanvas {
  /** @type {Box[][]} The boxes of each level from the zoomed stack down, from left to right. */
  #levels = [];
  #canvas = element("canvas", {});
  #content = element("div", {}, this.#canvas);
  #side;
  #onLayout;
  scroller = element("div", { class: "graph", tabindex: "0", role: "application" }, this.#content);
  /** The stack that the keyboard's cursor is on. */
  cursor = NONE;
  /** @type {boolean[] | undefined} For each frame, whether it stands out. */
  found;

  /**
   * @param {number} side
   * @param {() => void} onLayout Called after each layout, to make room for the levels.
   */
  constructor(side, onLayout) {
    this.#onLayout = onLayout;
    this.#side = side;
    this.scroller.addEventListener("scroll", () => this.paint());
    new ResizeObserver(() => this.layOut()).observe(this.scroller);
  }

  layOut() {
    const { root: zoom, depthOf, endOf, frameOf, totals } = flameTree();
    const total = totals[this.#side];
    // Both sides of a comparison have one scale, which the wider fills.
    const widest = Math.max(...totals.map((other, side) => measure(side, other[zoom])));
    const scale = (this.scroller.clientWidth * measure(this.#side, 1)) / (widest || 1);
    /** @type {Box[][]} */
    const levels = [];
    const nextX = [0];
    for (let stack = zoom; stack < endOf[zoom];) {
      const level = depthOf[stack] - depthOf[zoom];
      const [x, width] = [nextX[level], total[stack] * scale];
      nextX[level] += width;
      nextX[level + 1] = x;
      if (width >= NARROWEST_BOX && frameOf[stack] !== NONE) {
        (levels[level] ??= []).push({ stack: stack++, x, width });
        continue;
      }
      const last = levels[level]?.at(-1);
      if (last?.stack === NONE && x - last.x - last.width < 0.01) last.width += width;
      else if (width > 0) (levels[level] ??= []).push({ stack: NONE, x, width });
      stack = endOf[stack];
    }
    this.#levels = levels;
    this.#onLayout();
    this.paint();
  }

  get levelCount() {
    return this.#levels.length;
  }

  /** @param {number} levels */
  makeRoom(levels) {
    this.#content.style.height = `${levels * LEVEL_HEIGHT}px`;
  }

  paint() {
    const { clientWidth: width, scrollTop } = this.scroller;
    const height = Math.min(this.scroller.clientHeight, this.#levels.length * LEVEL_HEIGHT);
    const canvas = this.#canvas;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    [canvas.style.width, canvas.style.height] = [`${width}px`, `${height}px`];
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const style = getComputedStyle(canvas);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${style.getPropertyValue("--mono")}`;
    context.textBaseline = "middle";
    const pen = { context, ink: style.color, letter: context.measureText("m").width };
    const end = Math.min(this.#levels.length, (scrollTop + height) / LEVEL_HEIGHT);
    for (let level = Math.floor(scrollTop / LEVEL_HEIGHT); level < end; level++) {
      const y = Math.round(level * LEVEL_HEIGHT - scrollTop);
      for (const box of this.#levels[level]) this.#paintBox(pen, box, y);
    }
  }

  /**
   * @param {{ context: CanvasRenderingContext2D, ink: string, letter: number }} pen
   * @param {Box} box
   * @param {number} y
   */
  #paintBox({ context, ink, letter }, { stack, x, width }, y) {
    const frame = flameTree().frameOf[stack];
    const isDimmed = stack === NONE || this.found?.[frame] === false;
    const [inner, height] = [width > 3 ? width - 1 : width, LEVEL_HEIGHT - 1];
    context.fillStyle = isDimmed ? neutralColour() : colourOf(stack, this.found !== undefined);
    context.fillRect(x, y, inner, height);
    let left = x;
    for (const { colour, share } of isDimmed ? [] : activityShares(stack)) {
      context.fillStyle = colour;
      context.fillRect(left, y + height - STRIP_HEIGHT, share * inner, STRIP_HEIGHT);
      left += share * inner;
    }
    context.fillStyle = context.strokeStyle = ink;
    const isMarked = stack === this.cursor || (frame === selectedFunction() && width > 3);
    if (isMarked && stack !== NONE) {
      const line = (context.lineWidth = stack === this.cursor ? 2 : 1);
      context.strokeRect(x + line / 2, y + line / 2, inner - line, height - line);
    }
    const room = Math.floor((width - 8) / letter);
    if (room < 3) return;
    const name = stack === NONE ? "(too narrow to draw)" : labelOf(frame);
    context.globalAlpha = isDimmed ? 0.55 : 1;
    const label = name.length > room ? `${name.slice(0, room - 1)}…` : name;
    context.fillText(label, x + 4, y + LEVEL_HEIGHT / 2, width - 6);
    context.globalAlpha = 1;
  }

  /**
   * The stack under the pointer.
   * @param {MouseEvent} event
   */
  stackAt(event) {
    const { left, top } = this.#content.getBoundingClientRect();
    const [x, level] = [event.clientX - left, Math.floor((event.clientY - top) / LEVEL_HEIGHT)];
    return this.#levels[level]?.find((box) => x >= box.x && x < box.x + box.width)?.stack ?? NONE;
  }

  /**
   * The stacks that have a box on the level that is `below` levels under that of `stack`.
   * @param {number} stack
   * @param {number} below
   */
  stacksNear(stack, below) {
    const boxes = this.#levels[levelOf(stack) + below] ?? [];
    return boxes.map((box) => box.stack).filter((other) => other !== NONE);
  }

  /** @param {number} level */
  scrollToLevel(level) {
    this.scroller.scrollTop = level * LEVEL_HEIGHT;
  }

  /** @param {number} stack */
  reveal(stack) {
    const top = levelOf(stack) * LEVEL_HEIGHT;
    const { scrollTop, clientHeight } = this.scroller;
    this.scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + LEVEL_HEIGHT - clientHeight));
  }
}

/** @param {number} stack */
function levelOf(stack) {
  const { depthOf, root } = flameTree();
  return depthOf[stack] - depthOf[root];
}
