// Opens a file in speedscope, offline, and prints the profile that speedscope then saves.
import { readFileSync } from "node:fs";
import process from "node:process";
import { TIMEOUT_MS, launchBrowser } from "../../browser/browser.mjs";

const PAGE = "../../../node_modules/speedscope/dist/release/index.html";
const [file] = process.argv.slice(2);
const browser = await launchBrowser();
try {
  const page = await browser.newPage({ offline: true });
  page.setDefaultTimeout(TIMEOUT_MS);
  await page.goto(new URL(PAGE, import.meta.url).href);
  await page.setInputFiles("input[type=file]", file);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByText(/Export$/).click(),
  ]);
  process.stdout.write(readFileSync(await download.path()));
} finally {
  await browser.close();
}
