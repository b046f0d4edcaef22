//! Functions of the session: who and where it is, its settings and its sequences.

use std::time::{Duration, Instant};

use crate::config::POSTGRES_VERSION;
use crate::error::{Interrupt, SqlState, WaitEvent};
use crate::expr::prelude::*;

const NAME_ARRAY: Param = Param::Exact(DataType::Array(&DataType::Name));

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("version", &[], TEXT, version).stable(),
    scalar("current_database", &[], NAME, |call| ok(call.session()?.database())).stable(),
    scalar("current_user", &[], NAME, |call| ok(call.session()?.user())).stable(),
    scalar("session_user", &[], NAME, |call| ok(call.session()?.session_user())).stable(),
    scalar("current_schema", &[], NAME, |call| {
        ok(call.session()?.search_path(false).into_iter().next())
    })
    .stable(),
    scalar("current_schemas", &[BOOL], NAME_ARRAY, |call| {
        let schemas = call.session()?.search_path(call.bool(0)?);
        Ok(Datum::array(schemas.into_iter().map(Datum::from).collect()))
    })
    .stable(),
    scalar("pg_backend_pid", &[], INT4, |call| ok(call.session()?.backend_id())).stable(),
    scalar("pg_client_encoding", &[], NAME, |call| {
        ok(call.session()?.setting("client_encoding")?)
    })
    .stable(),
    scalar("current_setting", &[TEXT, BOOL], TEXT, current_setting).optional(1).stable(),
    scalar("set_config", &[TEXT, TEXT, BOOL], TEXT, |call| {
        ok(call.session()?.set_setting(call.text(0)?, call.text(1)?, call.bool(2)?)?)
    })
    .volatile(),
    scalar("pg_sleep", &[FLOAT8], VOID, |call| sleep(call, call.float8(0)?)).volatile(),
    scalar("pg_sleep_for", &[INTERVAL], VOID, |call| {
        sleep(call, call.interval(0)?.span() as f64 / 1e6)
    })
    .volatile(),
    scalar("nextval", &[REGCLASS], INT8, |call| ok(call.session()?.next_value(call.oid(0)?)?))
        .volatile(),
    scalar("currval", &[REGCLASS], INT8, |call| {
        ok(call.session()?.current_value(Some(call.oid(0)?))?)
    })
    .volatile(),
    scalar("lastval", &[], INT8, |call| ok(call.session()?.current_value(None)?)).volatile(),
    scalar("setval", &[REGCLASS, INT8, BOOL], INT8, setval).optional(1).volatile(),
];

/// Clients take the server's kind and version from the first two words.
fn version(_: &Call) -> Result<Datum> {
    let (release, machine) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    ok(format!(
        "PostgreSQL {POSTGRES_VERSION} (Freshet {release}) on {machine}, {}-bit",
        usize::BITS
    ))
}

fn current_setting(call: &Call) -> Result<Datum> {
    let may_be_missing = call.optional(1, Call::bool)? == Some(true);
    match call.session()?.setting(call.text(0)?) {
        Err(error) if may_be_missing && error.state == SqlState::UndefinedObject => Ok(Datum::Null),
        setting => ok(setting?),
    }
}

fn sleep(call: &Call, seconds: f64) -> Result<Datum> {
    let _waiting = call.session().map(|session| session.interrupt().waiting(WaitEvent::Sleep));
    let started = Instant::now();
    let length = Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX);
    while let Some(left) = length.checked_sub(started.elapsed()) {
        call.env.check_interrupt()?;
        std::thread::sleep(left.min(Interrupt::POLL_INTERVAL));
    }
    ok("")
}

fn setval(call: &Call) -> Result<Datum> {
    let (value, is_called) = (call.int8(1)?, call.optional(2, Call::bool)?.unwrap_or(true));
    call.session()?.set_value(call.oid(0)?, value, is_called)?;
    ok(value)
}
