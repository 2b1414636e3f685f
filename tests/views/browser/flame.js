import assert from "node:assert/strict";
import { isGrey, read } from "./reader.js";

await read(async (reader, page) => {
  const status = () => reader.text("#flame-status");
  const trail = () => page.locator("#trail button").allInnerTexts();

  await page.mouse.move(...(await reader.flamePoint(0.05, 2)));
  assert.equal(await status(), "9.09% (100 samples, 10.0 ms) · [cut short]");
  await page.mouse.click(...(await reader.flamePoint(0.9, 3)));
  assert.match(await status(), /^27.27% \(300 samples.* self 4.55% .* mailer · send$/);
  assert.equal(await reader.text("#detail-name"), "send");
  await reader.doubleClick(await reader.flamePoint(0.9, 3));
  assert.deepEqual(await trail(), ["all", "mailer", "main", "send"]);
  assert.deepEqual(await reader.functions(), ["pack", "send", "main"]);
  await page.mouse.move(...(await reader.flamePoint(0.8, 1)));
  assert.match(await status(), /^22.73% .* pack$/);
  await page.locator("#trail").getByText("all").click();
  assert.deepEqual(await trail(), []);

  assert(!isGrey(await reader.flameColour(0.5, 3)));
  await page.fill("#search", "pack");
  assert.equal(await status(), "Found in 50.00% (550 samples, 55.0 ms)");
  assert(isGrey(await reader.flameColour(0.5, 3)));
  assert(!isGrey(await reader.flameColour(0.9, 4)));
  await reader.press("Escape Escape g ArrowUp ArrowUp ArrowLeft");
  assert.match(await status(), /^72.73% .* editor$/);
  await reader.press("ArrowDown ArrowDown Enter");
  assert.deepEqual(await trail(), ["all", "editor", "main", "draw"]);
  await reader.press("ArrowUp");
  assert.deepEqual(await trail(), ["all", "editor", "main"]);
  await reader.press("Escape f Home z");
  assert.deepEqual(await trail(), ["all", "mailer", "main", "send", "pack"]);

  await reader.press("Escape g m");
  assert(await page.locator("#functions").isHidden());
  await reader.press("Escape ?");
  assert(await page.locator("#functions").isVisible());
  assert.match(await reader.text("#help"), /Light or dark/);
  await reader.press("Escape");
  assert(await page.locator("#help").isHidden());

  const brightness = async () => Math.max(...(await reader.flameColour(0.5, 0)));
  assert((await brightness()) > 200);
  // Firefox cannot be told that the system is dark.
  await (reader.isFirefox ? reader.press("t") : page.emulateMedia({ colorScheme: "dark" }));
  await page.waitForSelector("[data-theme=dark]");
  assert((await brightness()) < 100);
  await reader.press("t");
  assert((await brightness()) > 200);
});
