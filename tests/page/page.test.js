// The monitor's page in headless Chromium. `make test-page` provides the servers. The tests run in order, on one page.

const assert = require("node:assert/strict");
const { execFileSync, execSync } = require("node:child_process");
const { after, before, test } = require("node:test");
const { chromium } = require("playwright-core");

const { FRESHET_URL, FRESHET_PAGE, POSTGRES_URL, CHROMIUM } = process.env;
const MARKUP = "<img src=x onerror=alert(1)><b>bold</b>";
const SCRIPT = "</pre><script>alert(2)</script>";
const VIEW = `"${MARKUP}"`;
const SOURCE = `"${SCRIPT}"`;

let browser, page;
const [requests, complaints] = [[], []];

const psql = (url, statements) =>
  execFileSync("psql", ["-Xq", "-v", "ON_ERROR_STOP=1", ...statements.flatMap((it) => ["-c", it]), url]);
const sql = (...statements) => psql(FRESHET_URL, statements);
const upstream = (...statements) => psql(POSTGRES_URL, statements);
const overflows = (selector) => page.locator(selector).evaluate((it) => it.scrollWidth > it.clientWidth);
const shows = (selector, hasText, where = page) => where.locator(selector, { hasText }).first().waitFor();

before(async () => {
  sql(
    "CREATE TABLE t (id int PRIMARY KEY, k int, word text)",
    "INSERT INTO t SELECT i, i % 10, '1' FROM generate_series(1, 5000) i",
  );
  browser = await chromium.launch({
    executablePath: CHROMIUM ?? execSync("command -v chromium").toString().trim(),
    args: ["--disable-gpu", "--disable-quic"],
  });
  page = await browser.newPage();
  page.on("request", (request) => requests.push(request.url()));
  page.on("dialog", (dialog) => complaints.push(dialog.message()) && dialog.dismiss());
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  await page.goto(FRESHET_PAGE);
});

after(() => browser?.close());

test("a job appears by itself, and its bar moves", async () => {
  await shows(".card", "5,000");
  sql(
    "SET background_ddl = true",
    `CREATE MATERIALIZED VIEW ${VIEW} WITH (backfill_rate_limit = 50) AS
     SELECT k, sum(word::int), '${SCRIPT}' AS note FROM t GROUP BY k`,
  );
  await shows(".job .facts", /of 5,000 rows · \d+ rows\/s · \d+ (s|min) left/);
  const share = await page.locator("progress").evaluate((bar) => bar.value);
  await page.waitForFunction((earlier) => document.querySelector("progress").value > earlier, share);
  assert.equal(await page.locator("#edges path").count(), 1);
});

test("choosing a view shows its fragments, and their actors by worker", async () => {
  await page.locator(".card", { hasText: MARKUP }).click();
  await shows(".fragment", /Scan t.*Worker 0actor \d+ · \d+ vnodes · scanning/s);
  await shows(".fragment", "Aggregate by");
});

test("rows and changes follow the writes", async () => {
  sql(`ALTER MATERIALIZED VIEW ${VIEW} SET backfill_rate_limit TO DEFAULT`, "WAIT");
  await shows(".job .badge", "finished");
  const changing = shows('.card[data-kind="table"]', /Rows5,100.*Changes\/s[1-9]/);
  sql("INSERT INTO t SELECT i, 10, '1' FROM generate_series(5001, 5100) i");
  await changing;
  await shows('.card[data-kind="materialized view"]', "Rows11");
});

test("names, SQL and errors stay text", async () => {
  sql(`UPDATE t SET word = '${MARKUP}' WHERE id = 1`);
  await shows(".card .failure", MARKUP);
  await shows(".definition", SCRIPT);
  for (const place of [".job h3", ".card h3", "#detail h2"]) await shows(place, MARKUP);
  assert.equal(await page.locator("main img, main script, h3 b").count(), 0);
});

test("it fits a phone", async () => {
  await page.setViewportSize({ width: 360, height: 740 });
  for (const selector of ["html", "#graph"]) assert.equal(await overflows(selector), false);
});

test("a dropped view leaves the page", async () => {
  sql(`DROP MATERIALIZED VIEW ${VIEW}`);
  await page.locator(".definition").waitFor({ state: "detached" });
  assert.equal(await page.locator(".card").count(), 1);
});

test("a source appears with its state and figures", async () => {
  assert.equal(await page.getByRole("heading", { name: "Sources" }).isVisible(), false);
  upstream(`CREATE TABLE "${MARKUP}" (id int PRIMARY KEY)`);
  sql(
    `CREATE SOURCE ${SOURCE} WITH (connector = 'postgres-cdc', url = '${POSTGRES_URL}')`,
    `IMPORT FOREIGN SCHEMA public FROM SERVER ${SOURCE} INTO public`,
  );
  await shows(".source", /streamingLag[\d.]+ m?s.*Retained WAL[\d.]+ [kM]?BTables1Position\w+\/\w+/);
  const changing = shows(".source", /Changes\/s[1-9]/);
  upstream(`INSERT INTO "${MARKUP}" SELECT generate_series(1, 100)`);
  await changing;
});

test("a source's name, error, remedy and warning stay text, and fit a phone", async () => {
  upstream(`DROP TABLE "${MARKUP}"`);
  await shows(".source", "1 stopped");
  await shows(".source h3", SCRIPT);
  await shows(".source .failure", MARKUP);
  await shows(".source .remedy", /\w/);
  // A real warning takes more WAL than a test should write.
  await page.route("**/status.json*", async (route) => {
    const status = await (await route.fetch()).json();
    await route.fulfill({ json: { ...status, sources: status.sources.map((it) => ({ ...it, warning: MARKUP })) } });
  });
  await shows(".source .warning", MARKUP);
  await page.unrouteAll({ behavior: "wait" });
  assert.equal(await page.locator("main img, main script, .source b").count(), 0);
  assert.equal(await overflows("html"), false);
});

test("a paused source says so, and the section leaves with the last source", async () => {
  sql(`ALTER SOURCE ${SOURCE} PAUSE`);
  await shows(".source .badge", "paused");
  sql(`DROP SOURCE ${SOURCE} CASCADE`);
  await page.getByRole("heading", { name: "Sources" }).waitFor({ state: "hidden" });
});

test("nothing came from elsewhere, and nothing went wrong", () => {
  assert.deepEqual(requests.filter((url) => !url.startsWith(FRESHET_PAGE)), []);
  assert.deepEqual(complaints, []);
});

test("once root has a password the page needs it, and an open one says that it is stale", async () => {
  sql("ALTER USER root PASSWORD 'daisy'");
  await shows("#link", "Not up to date");
  const admitted = await browser.newPage({ httpCredentials: { username: "root", password: "daisy" } });
  await admitted.goto(FRESHET_PAGE);
  await shows(".card", "5,100", admitted);
});
