// Opens the page that the command line names, and reads it as a person would.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

/**
 * Runs `steps` on the page, which must log nothing and ask for no other file.
 * @param {(reader: Reader, page: Page) => Promise<void>} steps
 */
export async function read(steps) {
  const directories = (process.env.PATH ?? "").split(":");
  const browser = await chromium.launch({
    executablePath: directories.map((directory) => `${directory}/chromium`).find(existsSync),
    chromiumSandbox: process.getuid?.() !== 0,
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, offline: true });
    const url = pathToFileURL(process.argv[2]).href;
    /** @type {string[]} */
    const complaints = [];
    page.on("console", (message) => complaints.push(message.text()));
    page.on("pageerror", (error) => complaints.push(String(error.stack)));
    page.on("request", (request) => request.url() === url || complaints.push(request.url()));
    page.setDefaultTimeout(120_000);
    const devtools = await page.context().newCDPSession(page);
    await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
    await page.goto(url);
    assert.deepEqual(complaints, []);
    await steps(new Reader(page, devtools), page);
    assert.deepEqual(complaints, []);
  } finally {
    await browser.close();
  }
}

class Reader {
  /**
   * @param {Page} page
   * @param {import("playwright-core").CDPSession} devtools
   */
  constructor(page, devtools) {
    this.page = page;
    this.devtools = devtools;
  }

  /** The milliseconds of CPU time that the page's main thread has used. */
  async cpuTime() {
    const { metrics } = await this.devtools.send("Performance.getMetrics");
    return Math.round(1000 * Number(metrics.find(({ name }) => name === "ThreadTime")?.value));
  }

  /** Waits until the page has been painted, so that its lists have their sizes. */
  async settle() {
    await this.page.evaluate(
      () => new Promise((done) => requestAnimationFrame(() => setTimeout(done))),
    );
  }

  /** @param {string} keys With spaces between them. */
  async press(keys) {
    for (const key of keys.split(" ")) {
      await this.page.keyboard.press(key);
      await this.settle();
    }
  }

  /** @param {string} selector */
  text(selector) {
    return this.page.locator(selector).innerText();
  }

  /**
   * The rows that exist below `selector`, with a bar between their cells.
   * @param {string} selector
   */
  async rows(selector) {
    await this.settle();
    return this.page
      .locator(selector)
      .evaluateAll((rows) =>
        rows.map((row) => [...row.childNodes].map((cell) => cell.textContent).join("|")),
      );
  }

  /** @param {string} label */
  table(label) {
    return this.rows(`[role=grid][aria-label="${label}"] .row`);
  }

  /** The names in the table of functions. */
  functions() {
    return this.rows("#functions .row .name");
  }

  /**
   * @param {string} label A table.
   * @param {string} text A title or a cell of it.
   */
  async click(label, text) {
    await this.page.getByRole("grid", { name: label }).getByText(text).first().click();
  }

  /**
   * A point in a flame graph that is not scrolled.
   * @param {number} across From 0 to 1.
   * @param {number} level
   * @returns {Promise<[number, number]>}
   */
  async flamePoint(across, level, side = 0) {
    const box = await this.page.locator("canvas").nth(side).boundingBox();
    assert(box);
    return [box.x + across * box.width, box.y + 18 * level + 9];
  }

  /**
   * The red, green and blue of such a point, away from its text.
   * @param {number} across
   * @param {number} level
   */
  async flameColour(across, level, side = 0) {
    await this.settle();
    /** @type {(canvas: HTMLCanvasElement, point: number[]) => number[]} */
    const pixel = (canvas, [x, y]) => {
      // From a copy: Chromium warns of a canvas that is read twice.
      const copy = new OffscreenCanvas(1, 1).getContext("2d");
      copy?.drawImage(canvas, -Math.round(x * canvas.width), -y);
      return [...(copy?.getImageData(0, 0, 1, 1).data ?? [])];
    };
    const canvas = this.page.locator("canvas").nth(side);
    return (await canvas.evaluate(pixel, [across, 18 * level + 3])).slice(0, 3);
  }
}
