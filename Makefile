# Each target installs what it needs. docs/internals/testing.md and docs/performance.md describe them.

CARGO ?= cargo
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/freshet
PYTHON := $(CACHE)/venv/bin/python
DEBUG_BINARY ?= target/debug/freshet
export CARGO_TARGET_DIR := target

# Random writes after each file of views, and their seeds.
CHURN ?= 300
SEEDS ?= 1 2 3
# The first seed of `make fuzz`, and how much it tries.
SEED ?= 1
QUERIES ?= 20000
VIEWS ?= 5000
# The parsers that `make fuzz-parsers` runs, and for how long each.
PARSERS ?= text binary copy stored statements replication
SECONDS_EACH ?= 600
# The clients or scenarios that `make test-clients` runs. None means all.
CLIENTS ?=
# The share of its full size at which `make test-memory` runs, on a debug build.
SIZE ?=
# The files that `make record` records.
CASES ?= $(wildcard e2e_test/postgres/*.sql)
# What the long runs of docs/internals/testing.md test. None means the release, built first.
BINARY ?=
SOAK_SECONDS ?= 1200

BOTH_SERVERS = scripts/with-postgres.sh scripts/with-freshet.sh $(DEBUG_BINARY)
TWIN = $(BOTH_SERVERS) sh -c '$(PYTHON) -m tests.twin.twin --postgres $$POSTGRES_URL --freshet $$FRESHET_URL "$$@"' twin
FUZZ = $(BOTH_SERVERS) sh -c '$(PYTHON) -m tests.fuzz --postgres $$POSTGRES_URL --freshet $$FRESHET_URL "$$@"' fuzz

.PHONY: build dist run debug test test-slt test-views test-clients test-page test-memory twin fuzz fuzz-parsers record record-protocol lint bench setup

build: setup
	$(CARGO) build --release --locked

run: build
	target/release/freshet serve $(ARGS)

.PHONY: demo

demo: $(if $(BINARY),,build)
	@scripts/need.sh postgres psql
	@scripts/demo.sh $(or $(BINARY),target/release/freshet)

# RocksDB is linked statically, so that the binary runs on other machines.
dist:
	ROCKSDB_PREBUILT=no $(MAKE) build
	scripts/dist.sh target/release/freshet target/dist

debug: setup
	$(CARGO) build --locked

test: setup
	@scripts/need.sh psql openssl curl
	$(CARGO) test --locked --no-fail-fast $(ARGS)

test-slt: debug
	@scripts/need.sh sqllogictest
	for file in e2e_test/*.slt; do PATH="$$PATH:$(CACHE)/bin" scripts/with-freshet.sh $(DEBUG_BINARY) \
		sh -c 'sqllogictest -h 127.0.0.1 -p $$FRESHET_PORT -d dev -u root $$0' $$file || exit; done

test-clients: debug
	@scripts/need.sh postgres psql clients $(if $(filter sqllogictest%,$(or $(CLIENTS),sqllogictest)),sqllogictest)
	PATH="$$PATH:$(CACHE)/bin" NODE_PATH=$(CACHE)/clients/node_modules scripts/with-freshet.sh $(DEBUG_BINARY) \
		sh -c '$(CACHE)/clients/bin/python tests/clients/check.py --url $$FRESHET_URL $(CLIENTS:%=--only %)'

.PHONY: test-tls

test-clients: $(if $(CLIENTS),,test-tls)

test-tls: debug
	@scripts/need.sh openssl clients libpq
	if [ -d $(CACHE)/libpq ]; then export PSYCOPG_IMPL=python LD_LIBRARY_PATH=$(CACHE)/libpq/lib; fi; \
		$(CACHE)/clients/bin/python tests/clients/tls.py $(DEBUG_BINARY)

test-page: debug
	@scripts/need.sh postgres psql browser
	NODE_PATH=$(CACHE)/browser/node_modules FRESHET_HTTP=127.0.0.1:0 POSTGRES_OPTIONS='-c fsync=off -c wal_level=logical' \
		$(BOTH_SERVERS) node --test tests/page/page.test.js

# At full size a debug build is too slow.
test-memory: $(if $(SIZE),debug,build)
	@scripts/need.sh python
	$(PYTHON) -m tests.memory $(if $(SIZE),$(DEBUG_BINARY) --size $(SIZE),target/release/freshet)

twin: debug
	@scripts/need.sh postgres python
	$(TWIN) $(CASES)
	for seed in $(SEEDS); do $(TWIN) --churn $(CHURN) --seed $$seed e2e_test/views/*.sql || exit; done

test-views: debug
	@scripts/need.sh python
	for rows in 128 0; do FRESHET_INLINE_ROWS=$$rows scripts/with-freshet.sh $(DEBUG_BINARY) \
		sh -c '$(PYTHON) -m tests.fuzz views --freshet $$FRESHET_URL --seed $$0 --count 100' $$(($(SEED) + rows)) || exit; done

.PHONY: test-faults test-kill test-power test-disk soak

# Only the binary that cargo builds for tests has fail points.
test-faults: setup
	@scripts/need.sh python
	$(CARGO) test --locked --test system --no-run
	FRESHET_BINARY=$(DEBUG_BINARY) $(PYTHON) -m unittest discover --start-directory tests/faults --top-level-directory .
	$(MAKE) test-kill test-power test-disk soak BINARY=$(DEBUG_BINARY) ROUNDS=5 SOAK_SECONDS=16

test-kill: ROUNDS ?= 500
test-power test-disk: ROUNDS ?= 200
test-kill test-power test-disk: $(if $(BINARY),,build)
	@scripts/need.sh python
	$(PYTHON) -m tests.faults.rounds $(@:test-%=%) --binary $(or $(BINARY),target/release/freshet) --rounds $(ROUNDS) --seed $(SEED)

soak: $(if $(BINARY),,build)
	@scripts/need.sh python
	$(PYTHON) -m tests.faults.soak --binary $(or $(BINARY),target/release/freshet) --seconds $(SOAK_SECONDS)

.PHONY: test-sources test-source-kills test-source-memory

# POSTGRES_BIN names the folder of another PostgreSQL's programs.
test-sources: $(if $(BINARY),,debug)
	@scripts/need.sh postgres openssl python
	FRESHET_BINARY=$(or $(BINARY),$(DEBUG_BINARY)) $(PYTHON) -m unittest discover --start-directory tests/sources --top-level-directory .
	$(MAKE) test-source-kills BINARY=$(or $(BINARY),$(DEBUG_BINARY)) ROUNDS=10

test-source-kills: ROUNDS ?= 200
test-source-kills: $(if $(BINARY),,build)
	@scripts/need.sh postgres python
	$(PYTHON) -m tests.sources.rounds --binary $(or $(BINARY),target/release/freshet) --rounds $(ROUNDS) --seed $(SEED)

test-source-memory: $(if $(BINARY),,build)
	@scripts/need.sh postgres python
	$(PYTHON) -m tests.sources.memory --binary $(or $(BINARY),target/release/freshet)

fuzz: debug
	@scripts/need.sh postgres python
	$(FUZZ) queries --seed $(SEED) --count $(QUERIES)
	$(FUZZ) views --seed $(SEED) --count $$(($(VIEWS) / 2))
	FRESHET_INLINE_ROWS=0 $(FUZZ) views --seed $$(($(SEED) + $(VIEWS))) --count $$(($(VIEWS) / 2))

fuzz-parsers: setup
	@scripts/need.sh cargo_fuzz
	fuzz/run.sh $(SECONDS_EACH) $(PARSERS)

record:
	@scripts/need.sh postgres python
	scripts/with-postgres.sh sh -c '$(PYTHON) -m tests.twin.record --postgres $$POSTGRES_URL $(CASES)'

record-protocol: setup
	@scripts/need.sh postgres
	scripts/with-postgres.sh sh -c 'RECORD_FROM=$$POSTGRES_URL $(CARGO) test --locked --test system protocol::'

lint: setup
	@scripts/need.sh python
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy benches tests

# The figures are those of the binary that `make dist` ships.
bench:
	ROCKSDB_PREBUILT=no $(MAKE) build
	@scripts/need.sh postgres python
	$(CARGO) build --release --locked --package datagen
	POSTGRES_OPTIONS='-c fsync=on -c shared_buffers=2GB -c work_mem=128MB -c max_wal_size=8GB -c jit=off' \
		scripts/with-postgres.sh $(PYTHON) benches/bench.py $(ARGS)

setup:
	@scripts/need.sh compiler
	@scripts/rocksdb.sh
