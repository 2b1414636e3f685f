// Choices in the orders that once gave false figures or were dropped.

import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader, page) => {
  const summary = () => reader.text("#summary");
  const selected = () => reader.text("#detail-name");
  const removeAll = () => page.getByRole("button", { name: "Remove all" }).click();
  const offer = (/** @type {string} */ text) => page.locator(".offer", { hasText: text }).first();
  const sum = (/** @type {string[]} */ rows, /** @type {number} */ cell) =>
    rows.reduce((n, row) => n + parseFloat(row.split("|")[cell].replace(",", "")), 0);
  assert.equal(await page.inputValue("#event"), "WALL_CLOCK");

  // A menu counts within the other choices, and the header names a thread.
  await reader.menu("thread");
  await offer("work,er*").locator("input").check();
  assert.match(await summary(), /of wall-clock time in thread work,er\* /);
  const states = await reader.menu("state");
  assert.equal(sum(states, 1), parseInt(await summary()));
  assert(Math.abs(sum(states, 2) - 100) < 0.02);
  const ids = await reader.menu("tid");
  const sampledIds = ids.filter((row) => !row.includes("|0|")).map((row) => row.split("|")[0]);
  assert.deepEqual(sampledIds.sort(), ["71 work,er*", "72 work,er*"]);
  await offer("72 work").locator("input").check();
  assert.match(await summary(), / in thread 72 work,er\* /);

  // Escape closes a menu, and a slip of the hand keeps the range.
  await reader.press("Escape");
  await reader.drag(0.2, 0.6);
  const chips = await reader.chips();
  assert.deepEqual(chips, ["tid: 72 work,er*", "thread: work,er*", "time: 800 ms from 0.400 s"]);
  await reader.menu("wait");
  await reader.press("Escape");
  await page.mouse.click(...(await reader.lanePoint(0.4, 0)));
  assert.deepEqual([await page.locator("details[open]").count(), await reader.chips()], [0, chips]);
  await reader.drag(0.6, 0.8);
  assert.equal(await reader.text("#range"), "1.20 s from 0.400 s");
  const [x, y] = await reader.lanePoint(-0.05, 0);
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(x + 4, y);
  await page.mouse.up();
  assert.deepEqual(await reader.chips(), ["tid: 72 work,er*", "time: 1.20 s from 0.400 s"]);
  await removeAll();

  // A pool is left out by one click.
  await reader.menu("thread");
  await offer("pool-* (2)").getByRole("button").click();
  await reader.press("Escape");
  assert.deepEqual(await reader.chips(), ["without thread: pool-1, pool-2"]);
  await reader.press("Escape");

  // The other application is blank, and a time in which the chosen one did not run keeps it chosen.
  await page.selectOption("#shares", "selection");
  await reader.press("i");
  await reader.click("Applications", "db");
  assert.match(String(await reader.table("Applications")), /^100.00%\|\d+\|db\|.*,\|\|web\|/);
  await reader.drag(0.6, 0.9);
  assert.match(await reader.text("#functions .nothing"), /^No samples/);
  assert.deepEqual(await reader.chips(), ["time: 600 ms from 1.200 s", "zoom: db"]);
  await removeAll();

  // The callers above a zoom have their figures, and each is a step in the history.
  await reader.click("Functions", "lock");
  await reader.press("z");
  const samples = parseInt(await summary());
  await reader.click("Called by", "serve");
  const figures = RegExp(`^Self 0 · total 100.00% \\(${samples} samples.* without the zoom: self`);
  assert.match(await reader.text("#detail-costs"), figures);
  await reader.click("Called by", "main");
  await reader.go(-1);
  assert.equal(await selected(), "serve");

  // Inverted, a function without samples of its own still leads to its callers.
  await page.locator(".chip").click();
  await reader.press("v z");
  await page.mouse.move(...(await reader.flamePoint(0.01, 1)));
  assert.match(await reader.text("#flame-status"), /^\d.* samples/);
  assert((await reader.functions()).includes("main"));
  await reader.press("Escape v");

  // The timeline tells what is under the pointer, and fills its pane.
  await page.mouse.move(...(await reader.lanePoint(0.255, 0)));
  assert.match(await reader.text("#tip"), /^0.5\d+ s · all threads: \w+ \d+%/);
  await reader.press("l m");
  assert(Number((await page.locator(".lanes canvas").boundingBox())?.height) > 600);
  await reader.press("m");

  // A bar of the histogram chooses the slow calls, and goes to their time.
  await reader.press("d");
  await page.locator("#histogram button[title^='1ms..']").click();
  assert.deepEqual(await reader.chips(), ["latency: 1ms.."]);
  assert.match(await summary(), /of time in calls/);
  await reader.press("Escape");

  await page.setViewportSize({ width: 800, height: 600 });
  await reader.menu("cgroup");
  await offer("kubepods").locator("input").check();
  assert.deepEqual(await reader.outOfView("body, .menu, .offer > *, .chip, section"), []);
});
