// The schema engine runs as WebAssembly, and reaches the server through node-postgres and the PG* variables.
import { PrismaPg } from "@prisma/adapter-pg";

export default {
  experimental: { adapter: true },
  engine: "js",
  schema: "schema.prisma",
  adapter: async () => new PrismaPg({ database: process.env.CHECK_SCHEMA }),
};
