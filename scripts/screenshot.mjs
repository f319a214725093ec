// screenshot.mjs REPORT PICTURE: saves the first screen of a report as a PNG file.
import { launchBrowser, openReport } from "../tests/browser/browser.mjs";

const [report, picture] = process.argv.slice(2);
const browser = await launchBrowser();
try {
    const options = { viewport: { width: 1180, height: 800 }, deviceScaleFactor: 1.5 };
    const { page } = await openReport(browser, report, "", options);
    await page.screenshot({ path: picture });
} finally {
    await browser.close();
}
