//! ALTER SYSTEM: the server's own parameters, and the defaults of the settings of sessions.

use crate::config;
use crate::error::{Result, sql_error};
use crate::frontend::context::TransactionContext;
use crate::frontend::services::Frontend;
use crate::frontend::settings::{self, parse_bytes};
use crate::meta::SystemChange;

const WORKERS: &str = "workers";
const MAX_CREATING_JOBS: &str = "max_concurrent_creating_streaming_jobs";
const MAX_LOG_SIZE: &str = "max_log_size";

/// Without values, the parameter goes back to its default. Without a name, all of them do.
pub fn run(context: &TransactionContext, name: Option<&str>, values: &[String]) -> Result<()> {
    let frontend = &context.shared.frontend;
    let Some(name) = name else { return reset_all(frontend) };
    let value = settings::join_values(name, values)?;
    frontend.meta.alter_system(change(name, value.as_deref())?)?;
    tracing::info!(parameter = name, value, "ALTER SYSTEM has changed a parameter");
    Ok(())
}

fn reset_all(frontend: &Frontend) -> Result<()> {
    frontend.meta.alter_system(SystemChange::NoDefaults)?;
    // A change of the workers is a recovery, so a count that came from the command line stays.
    let workers = frontend.catalog().system.workers_are_pinned.then_some(WORKERS);
    for name in [MAX_CREATING_JOBS, MAX_LOG_SIZE].into_iter().chain(workers) {
        frontend.meta.alter_system(change(name, None)?)?;
    }
    tracing::info!("ALTER SYSTEM has reset all parameters");
    Ok(())
}

fn change(name: &str, value: Option<&str>) -> Result<SystemChange> {
    let count = |default: u32| {
        value.map_or(Ok(default), |text| {
            text.trim().parse().map_err(|_| {
                sql_error!(
                    InvalidParameterValue,
                    "invalid value for parameter \"{name}\": \"{text}\""
                )
            })
        })
    };
    Ok(match name {
        WORKERS => SystemChange::Workers(count(config::cores())?),
        MAX_CREATING_JOBS => {
            SystemChange::MaxCreatingJobs(count(config::DEFAULT_MAX_CREATING_JOBS)?)
        }
        MAX_LOG_SIZE => {
            let bytes =
                value.map(|text| parse_bytes(MAX_LOG_SIZE, text, config::MIN_MAX_LOG_BYTES));
            SystemChange::MaxLogBytes(bytes.transpose()?.unwrap_or(config::DEFAULT_MAX_LOG_BYTES))
        }
        _ => SystemChange::Default(
            settings::check_default(name, value)?.into(),
            value.map(Into::into),
        ),
    })
}
