// Run by check.py, once the schema has been pushed and the client generated.
const assert = require("node:assert/strict");
const { PrismaPg } = require("@prisma/adapter-pg");
const { PrismaClient } = require("./client");

async function main() {
  const db = new PrismaClient({ adapter: new PrismaPg({ database: process.env.CHECK_SCHEMA }) });
  const tides = { title: "Tides", price: "12.50", tags: ["sea", "a,b"], details: { pages: 90 } };
  const books = [{ ...tides, shelves: { create: {} } }, { title: "Weirs", price: 4, format: "AUDIO" }];
  const ada = await db.author.create({ data: { name: "Ada", books: { create: books } } });

  const titles = async (where) => (await db.book.findMany({ where, orderBy: { title: "asc" } })).map((it) => it.title);
  assert.deepEqual(await titles({ tags: { has: "a,b" }, details: { path: ["pages"], gt: 50 } }), ["Tides"]);
  assert.deepEqual(await titles({ format: { in: ["AUDIO"] }, title: { contains: "EI", mode: "insensitive" } }), ["Weirs"]);
  assert.deepEqual(await titles({ shelves: { some: {} }, author: { name: "Ada" } }), ["Tides"]);
  const [group] = await db.book.groupBy({ by: ["authorId"], _sum: { price: true }, _count: true });
  assert.deepEqual([group._count, group._sum.price.toString()], [2, "16.5"]);
  assert.equal((await db.author.findFirst({ include: { _count: true } }))._count.books, 2);

  await assert.rejects(db.author.create({ data: { name: "Ada" } }), { code: "P2002" });
  await assert.rejects(db.book.create({ data: { title: "Lost", price: 1, authorId: 99 } }), { code: "P2003" });
  const abandoned = db.$transaction(async (tx) => {
    await tx.book.deleteMany();
    throw new RangeError();
  });
  await assert.rejects(abandoned, RangeError);
  await db.book.updateMany({ data: { price: { increment: 1 } } });
  await db.author.upsert({ where: { name: "Ada" }, create: { name: "Ada" }, update: { name: "Ada L." } });
  assert.deepEqual(await db.$queryRaw`SELECT sum(price)::text FROM "Book" WHERE "authorId" = ${ada.id}`, [{ sum: "18.50" }]);
  await db.author.delete({ where: { name: "Ada L." } });
  assert.equal(await db.book.count(), 0);
  await db.$disconnect();
  console.log("passed");
}

main();
