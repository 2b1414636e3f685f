import assert from "node:assert/strict";
import { isGrey, read } from "./reader.js";

await read(async (reader, page) => {
  assert.match(await reader.text("#summary"), /Before: 1,000 samples.*After: 100 samples/);
  assert.match(await reader.text("#verdict"), /^The total: unclear .* is only assumed/);
  assert.deepEqual(await reader.table("Functions"), [
    "slower|+50.0 ms||50.0 ms|+50.0 ms||50.0 ms|new|app",
    "faster|−40.0 ms|60.0 ms|20.0 ms|−40.0 ms|60.0 ms|20.0 ms|slow|app",
    "faster|−10.0 ms|10.0 ms||−10.0 ms|10.0 ms||gone|app",
    "unclear|0|||0|100 ms|100 ms|main|app",
    "unclear|0|30.0 ms|30.0 ms|0|30.0 ms|30.0 ms|steady|app",
  ]);
  const [[slowRed, , slowBlue], [newRed, , newBlue]] = [
    await reader.flameColour(0.4, 3, 0),
    await reader.flameColour(0.4, 3, 1),
  ];
  assert(slowBlue > slowRed + 20 && newRed > newBlue + 20);
  assert(isGrey(await reader.flameColour(0.9, 3, 1)));
  await page.fill("#search", "steady");
  assert(!isGrey(await reader.flameColour(0.9, 3, 1)));
  await page.fill("#search", "");
  assert.match(await reader.runCommand(), /slower.* new$/m);

  await reader.doubleClick(await reader.flamePoint(0.4, 3, 0));
  await page.mouse.move(...(await reader.flamePoint(0.3, 0, 1)));
  assert.match(await reader.text("#flame-status"), /^60.0 ms → 20.0 ms .* slow$/);
  await page.mouse.move(...(await reader.flamePoint(0.4, 0, 1)));
  assert.match(await reader.text("#flame-status"), /^Click/);
  await page.selectOption("#basis", "share");
  assert.match((await reader.table("Functions"))[0], /^\|−40.00%\|60.00%\|20.00%\|/);
});
