//! Every setting, one entry each.

use super::input::{Input, isolation_name, parse_isolation, parse_switch};
use super::{Effects, diagnosis};
use crate::catalog::Parallelism;
use crate::client::Severity;
use crate::config;
use crate::error::Result;
use crate::parser::IsolationLevel;
use crate::types::datetime::IntervalStyle;
use crate::types::split_names;
use crate::types::{Encoding, TimeZone};

/// Checks a value, records what it does, and gives the text to show.
type Assign = fn(Input, &mut Effects) -> Result<String>;

pub struct Setting {
    pub name: &'static str,
    pub default: &'static str,
    pub description: &'static str,
    /// This is `None` if a session cannot change the setting.
    pub assign: Option<Assign>,
    pub arity: Arity,
    /// Clients are told of each change.
    pub is_reported: bool,
    /// Only a superuser may change it.
    pub is_privileged: bool,
    /// The unit of a bare number.
    pub unit: Option<&'static str>,
}

/// What SET may list after the name.
#[derive(Clone, Copy)]
pub enum Arity {
    One,
    Words,
    Names,
}

impl Setting {
    /// The value in a new session. Those of the locale belong to the data folder.
    pub fn boot_value(&self) -> &'static str {
        match self.name {
            "lc_collate" | "lc_ctype" => crate::types::Locale::current().name(),
            _ => self.default,
        }
    }

    const fn about(self, description: &'static str) -> Self {
        Self { description, ..self }
    }

    const fn reported(self) -> Self {
        Self { is_reported: true, ..self }
    }

    const fn privileged(self) -> Self {
        Self { is_privileged: true, ..self }
    }

    const fn unit(self, unit: &'static str) -> Self {
        Self { unit: Some(unit), ..self }
    }

    const fn listing(self, arity: Arity) -> Self {
        Self { arity, ..self }
    }
}

const fn fixed(name: &'static str, default: &'static str) -> Setting {
    let description = "Cannot be changed.";
    Setting {
        name,
        default,
        description,
        assign: None,
        arity: Arity::One,
        is_reported: false,
        is_privileged: false,
        unit: None,
    }
}

const fn setting(name: &'static str, default: &'static str, assign: Assign) -> Setting {
    let description = "Accepted, and changes nothing.";
    Setting { assign: Some(assign), description, ..fixed(name, default) }
}

const fn inert_switch(name: &'static str, default: &'static str) -> Setting {
    setting(name, default, |input, _| input.boolean(&mut false))
}

const fn inert_text(name: &'static str, default: &'static str) -> Setting {
    setting(name, default, |input, _| Ok(input.text.into()))
}

pub static SETTINGS: &[Setting] = &[
    // Jobs.
    setting("background_ddl", "off", |input, e| input.boolean(&mut e.job_options.is_background))
        .about("CREATE returns once its job is durable, and does not wait for the backfill."),
    setting("backfill_rate_limit", "-1", backfill_rate_limit)
        .about("Rows a second for new jobs. Zero pauses them; a negative value is no limit."),
    setting("streaming_parallelism", "ADAPTIVE", streaming_parallelism)
        .about("Actors per fragment of new jobs. ADAPTIVE is one per worker."),
    setting("streaming_max_parallelism", "256", streaming_max_parallelism)
        .about("The vnode count of new jobs."),
    setting("max_view_staleness", "0", |input, e| input.timeout(&mut e.max_view_staleness))
        .unit("ms")
        .about("A materialized view that is no further behind is read without waiting."),
    // The log and the statistics.
    setting("log_statement", "none", diagnosis::log_statement)
        .privileged()
        .about("The kinds of statement that are logged when they start."),
    setting("log_min_duration_statement", "-1", diagnosis::log_min_duration)
        .privileged()
        .unit("ms")
        .about("A statement that takes this long is logged. With -1, none is."),
    setting("log_lock_waits", "off", |input, e| input.boolean(&mut e.diagnosis.logs_lock_waits))
        .privileged()
        .about("Whether a wait for a lock is logged once it has lasted for deadlock_timeout."),
    setting("deadlock_timeout", "1s", diagnosis::deadlock_timeout)
        .privileged()
        .unit("ms")
        .about("The wait that log_lock_waits reports. Deadlocks are found at once."),
    setting("pg_stat_statements.track", "top", diagnosis::track_statements)
        .privileged()
        .about("Whether pg_stat_statements counts the session's statements."),
    fixed("pg_stat_statements.max", "5000").about("The most entries of pg_stat_statements."),
    fixed("compute_query_id", "auto"),
    setting("shared_preload_libraries", "pg_stat_statements", |input, _| {
        input.only("pg_stat_statements")
    }),
    // Sessions and transactions.
    setting("search_path", "\"$user\", public", search_path)
        .listing(Arity::Names)
        .about("The schemas in which unqualified names are looked up."),
    setting("TimeZone", "UTC", time_zone)
        .reported()
        .about("The zone in which timestamps are read and shown."),
    setting("application_name", "", |input, _| {
        Ok(input.text[..input.text.floor_char_boundary(crate::types::MAX_NAME_BYTES)].into())
    })
    .reported()
    .about("The name that the client goes by."),
    setting("client_min_messages", "notice", client_min_messages)
        .about("The least severity of the messages that are sent."),
    setting("statement_timeout", "0", |input, e| input.timeout(&mut e.statement_timeout))
        .unit("ms")
        .about("How long a statement may run."),
    setting("lock_timeout", "0", |input, e| input.timeout(&mut e.lock_timeout))
        .unit("ms")
        .about("How long a statement may wait for a lock."),
    setting("idle_in_transaction_session_timeout", "0", |input, effects| {
        input.timeout(&mut effects.idle_in_transaction_timeout)
    })
    .unit("ms")
    .about("How long a session may be idle within a transaction."),
    setting("idle_session_timeout", "0", |input, e| input.timeout(&mut e.idle_session_timeout))
        .unit("ms")
        .about("How long a session may be idle outside a transaction."),
    setting("default_transaction_isolation", "read committed", default_isolation)
        .about("The isolation level of new transactions."),
    setting("default_transaction_read_only", "off", |input, effects| {
        input.boolean(&mut effects.is_read_only_by_default)
    })
    .reported()
    .about("Whether new transactions are read only."),
    // The transaction itself holds the values of these two.
    fixed("transaction_isolation", "").about("The isolation level of this transaction."),
    fixed("transaction_read_only", "").about("Whether this transaction is read only."),
    // Formats.
    setting("client_encoding", "UTF8", client_encoding)
        .reported()
        .about("The encoding of the text that the client sends and receives."),
    setting("DateStyle", "ISO, MDY", date_style)
        .listing(Arity::Words)
        .reported()
        .about("How dates are written, and the order in which their numbers are read."),
    setting("IntervalStyle", "postgres", interval_style)
        .reported()
        .about("How intervals are written."),
    setting("standard_conforming_strings", "on", always_on).reported(),
    setting("timezone_abbreviations", "Default", |input, _| input.only("Default")),
    setting("array_nulls", "on", always_on),
    setting("bytea_output", "hex", |input, _| input.only("hex")),
    setting("extra_float_digits", "1", extra_float_digits),
    // Facts about the server.
    fixed("server_version", config::POSTGRES_VERSION).reported(),
    fixed("server_version_num", "150000"),
    fixed("server_encoding", "UTF8").reported(),
    fixed("integer_datetimes", "on").reported(),
    fixed("in_hot_standby", "off").reported(),
    // The session sets these three itself, after checking its privileges.
    fixed("is_superuser", "on").reported(),
    fixed("session_authorization", config::SUPERUSER).reported().about("The session user."),
    fixed("role", "none").about("The role that SET ROLE has chosen."),
    setting("password_encryption", "scram-sha-256", |input, _| input.only("scram-sha-256")),
    fixed("block_size", "8192").about("The unit of pg_class.relpages."),
    fixed("lc_collate", "C"),
    fixed("lc_ctype", "C"),
    fixed("logging_collector", "off"),
    fixed("max_connections", "1000"),
    fixed("max_identifier_length", "63"),
    fixed("max_index_keys", "32"),
    fixed("max_prepared_transactions", "0"),
    // Extensions.
    setting("pg_trgm.similarity_threshold", "0.3", |input, _| input.fraction())
        .about("The least similarity for which % is true."),
    setting("pg_trgm.word_similarity_threshold", "0.6", |input, _| input.fraction())
        .about("The least word similarity for which <% and %> are true."),
    setting("pg_trgm.strict_word_similarity_threshold", "0.5", |input, _| input.fraction())
        .about("The least strict word similarity for which <<% and %>> are true."),
    // What scripts for RisingWave set.
    inert_switch("rw_implicit_flush", "on"),
    inert_switch("implicit_flush", "on"),
    inert_text("query_mode", "auto"),
    inert_text("visibility_mode", "default"),
    inert_switch("streaming_use_arrangement_backfill", "on"),
    inert_switch("streaming_use_snapshot_backfill", "off"),
    // What drivers, pg_dump and scripts for PostgreSQL set.
    inert_switch("check_function_bodies", "on"),
    inert_switch("default_transaction_deferrable", "off"),
    inert_switch("transaction_deferrable", "off"),
    inert_switch("default_with_oids", "off"),
    inert_switch("escape_string_warning", "on"),
    inert_switch("row_security", "on"),
    inert_switch("synchronize_seqscans", "on"),
    inert_switch("jit", "off"),
    inert_switch("enable_bitmapscan", "on"),
    inert_switch("enable_hashagg", "on"),
    inert_switch("enable_hashjoin", "on"),
    inert_switch("enable_indexonlyscan", "on"),
    inert_switch("enable_indexscan", "on"),
    inert_switch("enable_mergejoin", "on"),
    inert_switch("enable_nestloop", "on"),
    inert_switch("enable_seqscan", "on"),
    inert_switch("enable_sort", "on"),
    inert_text("cursor_tuple_fraction", "0.1"),
    inert_text("random_page_cost", "4"),
    inert_text("seq_page_cost", "1"),
    inert_text("tcp_keepalives_count", "0"),
    inert_text("tcp_keepalives_idle", "0"),
    inert_text("tcp_keepalives_interval", "0"),
    inert_text("default_table_access_method", "heap"),
    inert_text("default_tablespace", ""),
    setting("default_toast_compression", "pglz", |input, _| input.choice(&["pglz", "lz4"])),
    inert_text("lc_messages", "C"),
    inert_text("lc_monetary", "C"),
    inert_text("lc_numeric", "C"),
    inert_text("lc_time", "C"),
    inert_text("max_parallel_workers_per_gather", "0"),
    inert_text("restrict_nonsystem_relation_kind", "").listing(Arity::Words),
    inert_text("synchronous_commit", "on").about("Accepted, but every commit is synced."),
    setting("plan_cache_mode", "auto", |input, _| {
        input.choice(&["auto", "force_generic_plan", "force_custom_plan"])
    }),
    setting("transaction_timeout", "0", |input, _| input.only("0")),
    setting("work_mem", "4MB", |input, _| input.memory()).unit("kB"),
    setting("temp_buffers", "8MB", |input, _| input.memory()).unit("kB"),
    setting("maintenance_work_mem", "64MB", |input, _| input.memory()).unit("kB"),
    setting("xmloption", "content", |input, _| input.choice(&["content", "document"])),
];

fn backfill_rate_limit(input: Input, effects: &mut Effects) -> Result<String> {
    let rows = input.integer(i64::MIN..=i64::MAX)?;
    effects.job_options.rate_limit = u64::try_from(rows).ok();
    Ok(rows.to_string())
}

fn streaming_parallelism(input: Input, effects: &mut Effects) -> Result<String> {
    let is_named = ["adaptive", "default"].iter().any(|word| input.text.eq_ignore_ascii_case(word));
    let actors = if is_named { 0 } else { input.integer(0..=config::MAX_VNODE_COUNT.into())? };
    let (parallelism, shown) = match actors {
        0 => (Parallelism::Adaptive, Parallelism::Adaptive.to_string()),
        _ => (Parallelism::Fixed(actors as u32), actors.to_string()),
    };
    effects.job_options.parallelism = parallelism;
    Ok(shown)
}

fn streaming_max_parallelism(input: Input, effects: &mut Effects) -> Result<String> {
    let vnodes = input.integer(1..=config::MAX_VNODE_COUNT.into())?;
    effects.job_options.vnode_count = vnodes as u32;
    Ok(vnodes.to_string())
}

fn search_path(input: Input, effects: &mut Effects) -> Result<String> {
    let invalid = || input.invalid().with_detail("List syntax is invalid.");
    effects.search_path = split_names(input.text, ',').ok_or_else(invalid)?;
    Ok(input.text.into())
}

fn time_zone(input: Input, effects: &mut Effects) -> Result<String> {
    let zone = TimeZone::parse(input.text).map_err(|_| input.invalid())?;
    effects.zone = zone.with_styles(effects.zone.styles);
    Ok(effects.zone.name().to_string())
}

fn client_min_messages(input: Input, effects: &mut Effects) -> Result<String> {
    let level = input.choice(&[
        "debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice",
        "warning", "error",
    ])?;
    effects.least_severity = match &*level {
        "error" => None,
        "warning" => Some(Severity::Warning),
        _ => Some(Severity::Notice),
    };
    Ok(level)
}

fn default_isolation(input: Input, effects: &mut Effects) -> Result<String> {
    effects.default_isolation = match parse_isolation(input.name, input.text)? {
        IsolationLevel::Serializable => return Err(input.unsupported()),
        level => level,
    };
    Ok(isolation_name(effects.default_isolation).into())
}

fn client_encoding(input: Input, effects: &mut Effects) -> Result<String> {
    effects.encoding = Encoding::named(input.text)?.ok_or_else(|| input.invalid())?;
    Ok(effects.encoding.name().into())
}

fn date_style(input: Input, effects: &mut Effects) -> Result<String> {
    effects.zone.styles.date = effects.zone.styles.date.with(input.text)?;
    Ok(effects.zone.styles.date.name())
}

fn interval_style(input: Input, effects: &mut Effects) -> Result<String> {
    effects.zone.styles.interval = IntervalStyle::named(input.text)?;
    Ok(effects.zone.styles.interval.name().into())
}

fn always_on(input: Input, _: &mut Effects) -> Result<String> {
    if parse_switch(input.name, input.text)? { Ok("on".into()) } else { Err(input.unsupported()) }
}

/// Any positive value means the shortest text that reads back exactly.
fn extra_float_digits(input: Input, _: &mut Effects) -> Result<String> {
    match input.integer(-15..=3)? {
        digits @ 1.. => Ok(digits.to_string()),
        _ => Err(input.unsupported()),
    }
}
