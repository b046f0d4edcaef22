//! COPY: the privileges, locks and queries around the formats of [`crate::copy`].

use std::rc::Rc;

use crate::batch::Rows;
use crate::binder::{BindContext, Bound};
use crate::catalog::Privileges;
use crate::client::{Columns, Severity, Tag};
use crate::copy::{self, CopyContext, Dialect, Import};
use crate::error::{Result, bail};
use crate::frontend::context::{StatementEnv, TransactionContext};
use crate::frontend::session::Planned;
use crate::frontend::subscription::Subscription;
use crate::parser::{Copy, CopyDirection};

pub fn run(Copy { direction, options }: &Copy, env: &Rc<StatementEnv>) -> Result<Tag> {
    let is_load = matches!(direction, CopyDirection::From { .. });
    let dialect = &Dialect::new(options, is_load, env.values.effects.encoding)?;
    let context @ TransactionContext { shared, transaction, .. } = &*env.context;
    let copying = CopyContext {
        client: &*shared.client,
        env: &**env,
        interrupt: &shared.interrupt,
        warn: &|warning| shared.notify(Severity::Warning, warning),
    };
    let export = |(columns, rows)| copy::export(copying, dialect, columns, rows);
    let count = match direction {
        CopyDirection::From { table, columns, filter } => {
            transaction.check_writable("COPY FROM")?;
            let import = context.look_up(|binder| {
                let table = binder.relation(table)?;
                context.access().require(&table, Privileges::INSERT)?;
                table.check_is_local("copy to")?;
                let open = |target| transaction.load(target);
                Import::new(copying, binder, dialect, table, columns, filter.as_deref(), open)
            })?;
            import.run(dialect, &transaction.foreign_keys())?
        }
        CopyDirection::TableTo { table, columns } => {
            export(start(env, |binder| copy::table_query(binder, table, columns))?)?
        }
        CopyDirection::QueryTo(query) => {
            export(start(env, |binder| binder.bind_statement(query, None))?)?
        }
        CopyDirection::SubscriptionTo(subscribe) => {
            let subscription = Subscription::open(context, subscribe)?;
            copy::export(copying, dialect, subscription.columns.clone(), Box::new(subscription))?
        }
    };
    Ok(Tag::counting("COPY", count))
}

/// Plans and starts the query of a COPY TO.
fn start(
    env: &Rc<StatementEnv>,
    bind: impl Fn(&BindContext) -> Result<Bound>,
) -> Result<(Columns, Rows<'static>)> {
    let context = &env.context;
    context.look_up(|binder| {
        let plan = Planned::new(context, bind(binder)?)?;
        let Some(columns) = plan.columns else {
            bail!(FeatureNotSupported, "COPY query must have a RETURNING clause");
        };
        Ok((columns, context.transaction.run(plan.query, env.clone())?))
    })
}
