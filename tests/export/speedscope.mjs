// Opens a file in speedscope, and prints what speedscope exports of it.
// usage: node speedscope.mjs CONSUMERS FILE
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [consumers, file] = process.argv.slice(2);
const { chromium } = createRequire(join(consumers, "package.json"))("playwright-core");
const app = join(consumers, "node_modules/speedscope/dist/release/index.html");

const browser = await chromium.launch({
  executablePath: "/usr/bin/chromium",
  args: ["--host-resolver-rules=MAP * ~NOTFOUND"],
});
try {
  const page = await browser.newPage({ offline: true });
  page.setDefaultTimeout(100_000);
  const refusal = new Promise((_, reject) => {
    page.on("dialog", (dialog) => reject(new Error(dialog.message())));
    page.on("console", (message) => {
      if (/Failed to load|Tried to/.test(message.text())) reject(new Error(message.text()));
    });
  });
  const load = async () => {
    await page.goto(pathToFileURL(app).href);
    await page.setInputFiles("input[type=file]", file);
    await page.waitForFunction(() => document.title !== "speedscope");
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByText("Export").click(),
    ]);
    return readFileSync(await download.path(), "utf8");
  };
  console.log(await Promise.race([refusal, load()]));
} finally {
  await browser.close();
}
