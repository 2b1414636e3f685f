import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader, page) => {
  await reader.settle();
  console.log(`open: ${await reader.cpuTime()} ms`);
  /**
   * @param {string} name
   * @param {() => Promise<void>} step
   */
  async function timed(name, step) {
    const started = await reader.cpuTime();
    await step();
    await reader.settle();
    console.log(`${name}: ${(await reader.cpuTime()) - started} ms`);
    assert((await page.locator("*").count()) < 1000);
  }

  assert.equal(await reader.text("#function-count"), "10,000");
  await timed("sort", () => reader.click("Functions", "Total"));
  assert.equal((await reader.table("Functions"))[0], "||65.54%|65,536|function_30|big");
  await timed("search", () => page.fill("#search", "/_3[23]$/"));
  assert.match(await reader.text("#flame-status"), /^Found in 100.00% \(100,000 samples/);
  await reader.press("Escape Enter Home");
  await timed("select", () => page.keyboard.press("ArrowDown"));
  await reader.press("Home");
  await timed("zoom", () => page.keyboard.press("z"));
  assert.match(await reader.text("#trail"), /function_30$/);
  await timed("zoom out", () => page.keyboard.press("Escape"));
  await timed("drag", () => reader.drag(0.25, 0.75));
  assert.match(await reader.text("#summary"), /^(49|50),\d+ of 100,000 samples/);
  await timed("invert", () => page.keyboard.press("v"));
  await timed("drag, inverted", () => reader.drag(0.1, 0.9));
});
