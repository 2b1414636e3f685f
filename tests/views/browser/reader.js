// Opens the page in the browser that the command line names, and reads it as a person would.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const [, , file, program] = process.argv;

/** Firefox's settings that keep it from any traffic of its own. */
const OFFLINE = {
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "network.dns.disabled": true,
  "datareporting.policy.dataSubmissionEnabled": false,
  "browser.safebrowsing.update.enabled": false,
  "app.normandy.enabled": false,
};

function launch() {
  const directories = (process.env.PATH ?? "").split(":");
  const executablePath = directories.map((directory) => `${directory}/${program}`).find(existsSync);
  // This channel drives an unpatched Firefox. Playwright 1.65 asks more of it than the ESR has.
  if (program !== "chromium")
    return firefox.launch({ executablePath, channel: "moz-firefox", firefoxUserPrefs: OFFLINE });
  return chromium.launch({
    executablePath,
    chromiumSandbox: process.getuid?.() !== 0,
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
  });
}

/**
 * Runs `steps` on the page, which must log nothing and ask for no other file.
 * @param {(reader: Reader, page: Page) => Promise<void>} steps
 */
export async function read(steps) {
  const browser = await launch();
  try {
    const isChromium = program === "chromium";
    const page = await browser.newPage({
      viewport: { width: 1440, height: 900 },
      offline: isChromium,
    });
    const url = pathToFileURL(file).href;
    /** @type {string[]} */
    const complaints = [];
    page.on("console", (message) => complaints.push(message.text()));
    page.on("pageerror", (error) => complaints.push(String(error.stack)));
    page.on("request", (request) => {
      const asked = request.url().split("#")[0];
      const isOurPage = asked.startsWith("file:") && request.isNavigationRequest();
      if (!isOurPage && ![url, "about:blank", "data:,"].includes(asked)) complaints.push(asked);
    });
    page.setDefaultTimeout(120_000);
    const devtools = isChromium ? await page.context().newCDPSession(page) : undefined;
    await devtools?.send("Performance.enable", { timeDomain: "threadTicks" });
    await page.goto(url);
    assert.deepEqual(complaints, []);
    await steps(new Reader(page, devtools), page).finally(() => assert.deepEqual(complaints, []));
  } finally {
    await browser.close();
  }
}

/** @param {number[]} colour */
export function isGrey(colour) {
  return Math.max(...colour) - Math.min(...colour) < 12;
}

class Reader {
  /**
   * @param {Page} page
   * @param {import("playwright-core").CDPSession | undefined} devtools
   */
  constructor(page, devtools) {
    this.page = page;
    this.devtools = devtools;
    this.isFirefox = !devtools;
  }

  /** The milliseconds of CPU time that the page's main thread has used. */
  async cpuTime() {
    if (!this.devtools) return NaN;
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

  /** @param {import("playwright-core").Locator | [number, number]} target */
  async doubleClick(target) {
    const { mouse } = this.page;
    if (!this.isFirefox)
      return Array.isArray(target) ? mouse.dblclick(...target) : target.dblclick();
    // Under remote control Firefox takes each click for a first one, so the second is made here.
    const box = Array.isArray(target) ? null : await target.boundingBox();
    const point = box ? [box.x + box.width / 2, box.y + box.height / 2] : target;
    assert(Array.isArray(point));
    await mouse.click(point[0], point[1]);
    await this.page.evaluate(([clientX, clientY]) => {
      for (const type of ["click", "dblclick"]) {
        const event = new MouseEvent(type, { clientX, clientY, detail: 2, bubbles: true });
        document.elementFromPoint(clientX, clientY)?.dispatchEvent(event);
      }
    }, point);
  }

  /**
   * Where an element is. A locator would cost a large script after each reload.
   * @param {string} selector
   * @returns {Promise<DOMRect>}
   */
  box(selector, index = 0) {
    /** @type {(given: [string, number]) => DOMRect} */
    const find = ([selector, index]) =>
      document.querySelectorAll(selector)[index].getBoundingClientRect().toJSON();
    return this.page.evaluate(find, /** @type {[string, number]} */ ([selector, index]));
  }

  /**
   * A point in a flame graph that is not scrolled.
   * @param {number} across From 0 to 1.
   * @param {number} level
   * @returns {Promise<[number, number]>}
   */
  async flamePoint(across, level, side = 0) {
    const box = await this.box(".graph canvas", side);
    return [box.x + across * box.width, box.y + 18 * level + 9];
  }

  /**
   * The red, green and blue of such a point, away from its text.
   * @param {number} across
   * @param {number} level
   */
  async flameColour(across, level, side = 0) {
    await this.settle();
    const [x, y] = await this.flamePoint(across, level, side);
    return this.colourAt(`.graph canvas >> nth=${side}`, x, y - 6);
  }

  /**
   * @param {string} selector A canvas.
   * @param {number} x
   * @param {number} y
   */
  colourAt(selector, x, y) {
    /** @type {(canvas: HTMLCanvasElement, point: number[]) => number[]} */
    const pixel = (canvas, [x, y]) => {
      const { left, top } = canvas.getBoundingClientRect();
      // From a copy: Chromium warns of a canvas that is read twice.
      const copy = new OffscreenCanvas(1, 1).getContext("2d");
      copy?.drawImage(canvas, Math.round(left - x), Math.round(top - y));
      return [...(copy?.getImageData(0, 0, 1, 1).data ?? [])].slice(0, 3);
    };
    return this.page.locator(selector).evaluate(pixel, [x, y]);
  }

  /**
   * A point in a lane of the timeline. Lane 0 is that of all threads.
   * @param {number} across The share of the time; below 0 is on the lane's name.
   * @param {number} lane
   * @returns {Promise<[number, number]>}
   */
  async lanePoint(across, lane) {
    await this.settle();
    const box = await this.box(".lanes canvas");
    return [box.x + 140 + across * (box.width - 140), box.y + 16 * lane + 26];
  }

  /**
   * Drags over the timeline between two shares of its time.
   * @param {number} from
   * @param {number} to
   */
  async drag(from, to) {
    await this.page.mouse.move(...(await this.lanePoint(from, 0)));
    await this.page.mouse.down();
    await this.page.mouse.move(...(await this.lanePoint(to, 0)));
    await this.page.mouse.up();
  }

  /** The command that the page offers, how it ended, and what it printed. */
  async tryCommand() {
    const command = await this.page.evaluate(() => {
      document.getElementById("show-command")?.click();
      document.querySelector("dialog[open]")?.querySelector("form")?.requestSubmit();
      return document.querySelector("textarea")?.value;
    });
    const script = `set -o pipefail; cd elsewhere; ${command}`;
    return { command, ...spawnSync("bash", ["-c", script], { encoding: "utf8" }) };
  }

  /** What the command prints, which must succeed. */
  async runCommand() {
    const { command, status, stdout, stderr } = await this.tryCommand();
    assert.equal(status, 0, `${command}\n${stderr}`);
    return stdout;
  }

  /** @param {number} steps Through the browser's history, within the page. */
  go(steps) {
    return this.page.evaluate(async (steps) => {
      await new Promise((done) => {
        addEventListener("hashchange", done, { once: true });
        history.go(steps);
      });
    }, steps);
  }

  /** The choices that the header lists. */
  chips() {
    return this.page.locator(".chip").allTextContents();
  }

  /**
   * Opens the menu of a dimension, and returns its rows.
   * @param {string} key
   */
  async menu(key) {
    await this.page.click(`#pick-${key} summary`);
    await this.page.waitForSelector(`#pick-${key} .offer label`);
    return this.rows(`#pick-${key} .offer`);
  }

  /**
   * The texts of the visible elements that are cut off, or reach out of the window.
   * @param {string} selector
   */
  async outOfView(selector) {
    await this.settle();
    return this.page.locator(selector).evaluateAll((all) =>
      all.flatMap((element) => {
        const { right, bottom, width } = element.getBoundingClientRect();
        const isCut =
          element.scrollWidth > element.clientWidth + 1 && !element.matches("select, input");
        const isOut = isCut || right > innerWidth || bottom > innerHeight;
        return width > 0 && isOut ? [element.textContent.slice(0, 60)] : [];
      }),
    );
  }
}
