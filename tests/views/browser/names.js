import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader, page) => {
  const names = ["</script><b>", "<!--<script>", "a;b&c\"'", "two\\nlines\\u001b[2J"];
  assert.deepEqual((await reader.functions()).slice(0, 4), names);
  assert.equal(await reader.text("#detail-name"), "</script><b>");
  await page.fill("#search", "</script>");
  assert.deepEqual(await reader.functions(), ["</script><b>"]);
  await reader.press("Enter z g ArrowDown");
  assert.equal(await reader.text("#flame-status b"), "</script><b>");
  const trail = await page.locator("#trail button").allInnerTexts();
  assert.deepEqual(trail, ["all", "<i>app;", "main", "</script><b>"]);
  assert.equal(await page.locator("script").count(), 2);
});
