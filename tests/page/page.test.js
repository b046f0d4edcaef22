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
const DESKTOP = { width: 1280, height: 800 };
const PHONE = { width: 360, height: 740 };

let browser, page;
const [requests, complaints] = [[], []];

const psql = (url, statements) =>
  execFileSync("psql", ["-Xq", "-v", "ON_ERROR_STOP=1", ...statements.flatMap((it) => ["-c", it]), url]);
const sql = (...statements) => psql(FRESHET_URL, statements);
const upstream = (...statements) => psql(POSTGRES_URL, statements);
const overflows = (selector) => page.locator(selector).evaluate((it) => it.scrollWidth > it.clientWidth);
const texts = (selector) => page.locator(selector).allTextContents();
const isInSight = (selector, where = page) =>
  where.locator(selector).first().evaluate((it) => {
    const { x, y, width, height } = it.getBoundingClientRect();
    return it.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });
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
  await page.setViewportSize(PHONE);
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

test("a costly view heads the list, with its share of time and its lag", async () => {
  await page.setViewportSize(DESKTOP);
  const tables = Array.from({ length: 10 }, (_, n) => `CREATE TABLE shop.t${n} (id int PRIMARY KEY, n int)`);
  const views = Array.from({ length: 37 }, (_, n) => {
    const inputs = `shop.t${n % 10} a JOIN shop.t${(n * 3 + 1) % 10} b USING (id)`;
    return `CREATE MATERIALIZED VIEW shop.v${n} AS SELECT sum(100 / a.n) FROM ${inputs}`;
  });
  sql("CREATE SCHEMA shop", ...tables, ...views, "CREATE VIEW plain AS SELECT * FROM shop.t9");
  sql("CREATE MATERIALIZED VIEW costly AS SELECT count(*) FROM plain, generate_series(1, n)");
  await page.waitForFunction(() => document.querySelectorAll(".card").length === 50);
  sql("INSERT INTO shop.t9 VALUES (9, 1000000)", "FLUSH");
  await shows("#costliest tr:first-child", /^costly[1-9]\d*%none[\d.]+ m?s$/);
  await shows('.card[data-kind="materialized view"]', /costly.*LagnoneBusy[1-9]\d*%/);
});

test("a filter finds a relation, and the detail lists what it reads and what reads it", async () => {
  assert.equal(await page.locator("#edges path").count(), 0);
  await page.getByLabel("Filter by name").fill("SHOP.v3");
  assert.equal(await page.locator(".card").count(), 8);
  await page.getByLabel("Filter by name").fill("");
  await page.locator('.card[data-kind="view"]').click();
  await shows(".definition", "CREATE VIEW");
  assert.deepEqual(await texts("#detail .reads a"), ["shop.t9"]);
  assert.deepEqual(await texts("#detail .read-by a"), ["costly"]);
  assert.deepEqual(await texts(".card h3"), ["shop.t9", "plain", "costly"]);
  assert.equal(await page.locator("#edges .chosen").count(), 2);
  await page.locator("#detail .read-by a").click();
  await shows("#detail h2", "costly");
});

test("a link opens the detail in sight, on a desktop and on a phone", async () => {
  for (const viewport of [DESKTOP, PHONE]) {
    const linked = await browser.newPage({ viewport });
    await linked.goto(page.url());
    await shows("#detail h2", "costly", linked);
    assert.ok(await isInSight("#detail h2", linked));
    await linked.close();
  }
  await page.keyboard.press("Escape");
  await page.locator("#detail").waitFor({ state: "hidden" });
});

test("a job shows its id and its schema", () => shows(".job", /^shop\.v36job \d+finished/));

test("a rare commit does not read as none", async () => {
  const rate = await page.evaluate(async () => {
    const history = new (await import("./history.js")).History();
    for (let second = 0; second <= 20; second++) history.add({ uptime_seconds: second, commits: Math.sign(second) });
    return history.rate((it) => it.commits);
  });
  assert.equal(rate, 1 / 20);
  sql("INSERT INTO shop.t8 VALUES (8, 8)");
  await shows('.card[data-kind="table"]', /shop\.t8Rows1.*Changes\/s(< )?0\.[1-9]/);
  assert.match(await page.locator("#server").innerText(), /Commits\/s\s+(< )?0?\.?[1-9].*Commit time\s+[\d.]+ m?s/s);
});

test("errors and refused writes stay in sight at the top, on a desktop and on a phone", async () => {
  sql("INSERT INTO shop.t6 VALUES (9, 0)");
  // A real refusal takes a full disk.
  await page.route("**/status.json*", async (route) => {
    await route.fulfill({ json: { ...(await (await route.fetch()).json()), refusal: MARKUP } });
  });
  await shows("#alerts", /^Writes are refused: <img.*shop\.v36 cannot be read: division by zero/);
  for (const viewport of [PHONE, DESKTOP]) {
    await page.setViewportSize(viewport);
    await page.locator(".card").last().scrollIntoViewIfNeeded();
    assert.ok(await isInSight("#alerts .alert"));
    assert.equal(await overflows("html"), false);
  }
  await page.unrouteAll({ behavior: "wait" });
  sql("DELETE FROM shop.t6");
  await page.locator("#alerts .alert").first().waitFor({ state: "detached" });
});

test("nothing came from elsewhere, and nothing went wrong", () => {
  assert.deepEqual(requests.filter((url) => !url.startsWith(FRESHET_PAGE)), []);
  assert.deepEqual(complaints, []);
});

test("once root has a password the page needs it, and an open one says that it is stale", async () => {
  sql("ALTER USER root PASSWORD 'daisy'");
  await shows("#link", "Not up to date");
  await shows("#contact", /No contact with the server\. The last update was at \d+:\d\d:\d\d/);
  assert.ok(await isInSight("#contact"));
  const admitted = await browser.newPage({ httpCredentials: { username: "root", password: "daisy" } });
  await admitted.goto(FRESHET_PAGE);
  await shows(".card", "5,100", admitted);
});
