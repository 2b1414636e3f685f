import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader, page) => {
  assert.match(await reader.text("#summary"), /Before: 1,000 samples.*After: 100 samples/);
  assert.deepEqual(await reader.table("Functions"), [
    "+50.00%||50.00%|+50.00%||50.00%|new|app",
    "−40.00%|60.00%|20.00%|−40.00%|60.00%|20.00%|slow|app",
    "−10.00%|10.00%||−10.00%|10.00%||gone|app",
    "0|||0|100.00%|100.00%|main|app",
    "0|30.00%|30.00%|0|30.00%|30.00%|steady|app",
  ]);
  const [[slowRed, , slowBlue], [newRed, , newBlue]] = [
    await reader.flameColour(0.4, 3, 0),
    await reader.flameColour(0.4, 3, 1),
  ];
  assert(slowBlue > slowRed + 20 && newRed > newBlue + 20);

  await page.selectOption("#basis", "amount");
  const [, slow, , , steady] = await reader.table("Functions");
  assert.match(slow, /^−40.0 ms\|60.0 ms\|20.0 ms\|/);
  assert.match(steady, /^0\|30.0 ms\|30.0 ms\|/);
  await page.mouse.dblclick(...(await reader.flamePoint(0.4, 3, 0)));
  await page.mouse.move(...(await reader.flamePoint(0.3, 0, 1)));
  assert.match(await reader.text("#flame-status"), /^60.0 ms → 20.0 ms .* slow$/);
  await page.mouse.move(...(await reader.flamePoint(0.4, 0, 1)));
  assert.match(await reader.text("#flame-status"), /^Click/);
});
