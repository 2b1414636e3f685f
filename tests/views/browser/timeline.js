import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader, page) => {
  const summary = () => reader.text("#summary");
  const own = async () =>
    (await reader.table("Functions")).map((row) => row.replace(/\|.*\|(.*)\|app/, " $1"));
  /** The red, green and blue of a lane, at some share of the time. */
  const colour = async (/** @type {number} */ across, /** @type {number} */ lane) => {
    const [x, y] = await reader.lanePoint(across, lane);
    return reader.colourAt(".lanes canvas", x, y);
  };
  const [[runningRed, , runningBlue], [blockedRed, , blockedBlue]] = [
    await colour(0.2, 1),
    await colour(0.6, 1),
  ];
  assert(runningRed > runningBlue + 50 && blockedBlue > blockedRed + 30);
  assert.match(await summary(), /^2,000 samples/);

  // The worker waits for a lock for a fifth of the time, while the janitor sweeps.
  await reader.drag(0.5, 0.7);
  assert.match(await summary(), /^400 of 2,000 samples · 400 ms of wall-clock time in all threads/);
  assert.equal(await reader.text("#range"), "200 ms from 0.500 s");
  assert.deepEqual(await own(), ["10.00% lock", "10.00% sweep", " main"]);
  await page.selectOption("#shares", "selection");
  await page.mouse.click(...(await reader.lanePoint(-0.05, 1)));
  assert.match(await summary(), /^200 of 2,000 samples .* in thread work,er\*/);
  assert.deepEqual(await own(), ["100.00% lock", " main"]);
  assert.equal(await reader.text("#detail-name"), "lock");
  await page.mouse.move(...(await reader.flamePoint(0.5, 3)));
  assert.match(await reader.text("#flame-status"), /^100.00% \(200 samples.* lock$/);
  assert.match(await reader.runCommand(), /^200 +100.000 .* lock$/m);

  await reader.press("Escape Escape Escape l + Home");
  assert.deepEqual(await reader.chips(), ["time: 480 ms from 0.000 s"]);
  await reader.press("ArrowRight Shift+ArrowLeft ArrowUp ArrowDown ArrowDown Enter");
  assert.deepEqual(await reader.chips(), ["thread: <b>janitor", "time: 380 ms from 0.240 s"]);
  await reader.press("Escape Escape");

  await page.click("#pick-thread summary");
  await page.getByLabel("<b>janitor").check();
  await page.getByLabel("work,er*").check();
  assert.match(await summary(), /in threads of 2 names/);
  await page.click("#pick-cgroup summary");
  await page.getByLabel("/service/helper").check();
  assert.deepEqual(await own(), ["80.00% nap", "20.00% sweep", " main"]);
  await page.click("#pick-state summary");
  await page.getByLabel("running").check();
  assert.match(await reader.runCommand(), /^200 +100.000 .* sweep$/m);
});
