import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader) => {
  assert.deepEqual(await reader.table("Functions"), ["90.00%|90|work|old", "10.00%|10|main|old"]);
  assert.deepEqual(await reader.table("Called by"), ["90.00%|90|main|old"]);
  await reader.press("g");
  assert.match(await reader.text("#flame-note"), /only call arcs/);
  await reader.press("a");
  assert.match(await reader.text("#assembly"), /No file with this code/);
  await reader.press("r");
  const recording = await reader.text("#recording");
  assert.match(recording, /Lost samples detected/);
  assert.match(recording, /received from the kernel\s+100\s+on this page, weighed by period\s+100/);
  assert.match(recording, /lost by the kernel\s+1,234/);
  assert.match(recording, /one sample\s+100,000 ns/);
});
