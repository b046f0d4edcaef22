// The schema engine runs as WebAssembly, and reaches the server through node-postgres and the PG* variables.
import { PrismaPg } from "@prisma/adapter-pg";
import pg from "pg";

// @prisma/adapter-pg 6.19 cannot read the catalog's types "char" and name, even from PostgreSQL, so they are
// presented to it as text.
const AS_TEXT = new Map([[18, 25], [19, 25], [1003, 1009]]);

class Pool extends pg.Pool {
  async query(...query) {
    const result = await super.query(...query);
    result.fields.forEach((field) => (field.dataTypeID = AS_TEXT.get(field.dataTypeID) ?? field.dataTypeID));
    return result;
  }
}

export default {
  experimental: { adapter: true },
  engine: "js",
  schema: "schema.prisma",
  adapter: async () => new PrismaPg(new Pool({ database: process.env.CHECK_SCHEMA }), { disposeExternalPool: true }),
};
