//! The task that reads a copy's rows from the upstream, on a connection of its own.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::chunk::{Chunk, Key};
use crate::catalog::Shape;
use crate::error::{Result, bail};
use crate::plan::RelationId;
use crate::remote::{Connection, Lsn, Purpose, Visibility, row_values};
use crate::source::describe::oid_array;
use crate::source::handle::Handle;
use crate::source::options::Config;
use crate::source::row_codec::RowCodec;
use crate::types::{quote_identifier, quote_literal};

const FIRST_CHUNK_ROWS: u64 = 1024;
/// A row takes this much memory in a commit, beside its values.
const ROW_OVERHEAD_BYTES: u64 = 128;
/// A larger table is not counted first, and the upstream's estimate stands as its total.
const MAX_COUNTED_ROWS: u64 = 20_000_000;
const THROTTLED_CHUNKS_PER_SECOND: u64 = 10;
const YIELD_INTERVAL: Duration = Duration::from_millis(100);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);

pub enum Request {
    /// Chunks in key order, each from a snapshot of its own, from the start or after this key.
    After(Option<Key>),
    /// One chunk with these rows.
    Keys(Vec<Key>),
    /// All rows, from one snapshot.
    Everything,
}

/// Dropping this ends the task and its connection.
pub struct Reader {
    chunks: mpsc::Receiver<Result<Chunk>>,
    held: Option<Chunk>,
    _task: AbortOnDropHandle<()>,
}

struct Task {
    handle: Arc<Handle>,
    table: RelationId,
    shape: Shape,
    /// `SELECT … FROM …`
    select: String,
    /// The key's columns, and their places in the select list.
    key: (String, Vec<usize>),
    total: Option<u64>,
    chunks: mpsc::Sender<Result<Chunk>>,
}

/// Counts a copy among the blocked ones for as long as it lives.
struct Blocked<'a>(&'a Handle);

impl Reader {
    pub fn start(
        handle: &Arc<Handle>,
        config: &Config,
        codec: &RowCodec,
        request: Request,
    ) -> Self {
        let names = |places: &[usize]| {
            let names = places.iter().map(|place| quote_identifier(codec.upstream_name(*place)));
            names.collect::<Vec<_>>().join(", ")
        };
        let key: Vec<_> = codec.origin.key.iter().map(|column| usize::from(column.0)).collect();
        let positions = key.iter().filter_map(|key| codec.sent.iter().position(|sent| sent == key));
        let (sender, chunks) = mpsc::channel(1);
        let shape = codec.origin.shape.clone();
        let mut task = Task {
            handle: handle.clone(),
            table: codec.table(),
            select: format!("SELECT {} FROM {}", names(&codec.sent), shape.sql_name()),
            shape,
            key: (names(&key), positions.collect()),
            total: None,
            chunks: sender,
        };
        let config = config.clone();
        let task = tokio::spawn(async move {
            if let Err(error) = task.run(&config, request).await {
                task.send(Err(error)).await;
            }
        });
        Self { chunks, held: None, _task: AbortOnDropHandle::new(task) }
    }

    /// Returns the next chunk if it has been read, and the stream has come far enough for it.
    pub fn take_due(&mut self, position: Lsn) -> Result<Option<Chunk>> {
        if self.held.is_none() {
            self.held = self.chunks.try_recv().ok().transpose()?;
        }
        Ok(self.held.take_if(|chunk| chunk.is_due(position)))
    }
}

impl Task {
    async fn run(&mut self, config: &Config, request: Request) -> Result<()> {
        let mut connection = self.handle.connect(config, Purpose::Queries).await?;
        connection.query("SET lock_timeout = 0").await?;
        self.await_writers(&mut connection).await?;
        if matches!(request, Request::After(None) | Request::Everything) {
            self.total = self.count(&mut connection).await?;
        }
        match request {
            Request::After(key) => self.read_in_order(&mut connection, key).await?,
            Request::Keys(keys) => {
                let keys: Vec<_> = keys.iter().map(row_literal).collect();
                let clauses = format!("WHERE ({}) IN ({})", self.key.0, keys.join(", "));
                let chunk = self.read_chunk(&mut connection, &clauses, u64::MAX).await?;
                self.send(Ok(Chunk { is_last: true, ..chunk })).await;
            }
            Request::Everything => self.read_everything(&mut connection).await?,
        }
        connection.close().await;
        Ok(())
    }

    /// Waits for the transactions that have written the table. One that has committed keeps its
    /// locks until it is visible.
    async fn await_writers(&self, connection: &mut Connection) -> Result<()> {
        let sql = format!(
            "SELECT virtualtransaction FROM pg_locks
             WHERE relation = ANY ({}) AND mode = 'RowExclusiveLock' AND granted
               AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
            oid_array(self.shape.files.keys().copied())
        );
        let (mut writers, mut pause) = (connection.query(&sql).await?, LOCK_POLL_INTERVAL);
        let mut blocked = None;
        while !writers.is_empty() {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(25 * LOCK_POLL_INTERVAL);
            let still = connection.query(&sql).await?;
            writers.retain(|writer| still.contains(writer));
            blocked.get_or_insert_with(|| Blocked::new(&self.handle));
        }
        Ok(())
    }

    async fn count(&self, connection: &mut Connection) -> Result<Option<u64>> {
        let estimate = self.handle.services.catalog().copy(self.table).map(|it| it.estimated_rows);
        if estimate > Some(MAX_COUNTED_ROWS) {
            return Ok(estimate);
        }
        let sql = format!("SELECT count(*) FROM {}", self.shape.sql_name());
        connection.query_value(&sql, 0).await.map(Some)
    }

    /// Only the upstream compares keys, because its collations order them differently.
    async fn read_in_order(
        &mut self,
        connection: &mut Connection,
        mut after: Option<Key>,
    ) -> Result<()> {
        let mut wanted = FIRST_CHUNK_ROWS;
        loop {
            let (limit, started, key) = (self.throttled(wanted), Instant::now(), &self.key.0);
            let filter = after.map(|after| format!("WHERE ({key}) > {}", row_literal(&after)));
            let clauses = format!("{} ORDER BY {key} LIMIT {limit}", filter.unwrap_or_default());
            let chunk = self.read_chunk(connection, &clauses, limit).await?;
            let (count, is_last) = (chunk.count, chunk.is_last);
            (after, wanted) = (chunk.last_key.clone(), self.next_size(&chunk));
            self.send(Ok(chunk)).await;
            if is_last {
                return Ok(());
            }
            self.pace(started, count).await;
        }
    }

    async fn read_chunk(
        &mut self,
        connection: &mut Connection,
        clauses: &str,
        limit: u64,
    ) -> Result<Chunk> {
        let mut chunk = Chunk::new(self.begin(connection).await?, self.total.take());
        connection.start_query(&format!("{} {clauses}; COMMIT", self.select)).await?;
        let (mut bytes, mut is_cut) = (0, false);
        while let Some(rows) = connection.next_rows().await? {
            // Rows that are far wider than the earlier ones are left to the next chunk.
            is_cut = bytes > 2 * self.chunk_bytes();
            if !is_cut {
                bytes += rows.size() as u64;
                chunk.push(rows);
            }
        }
        if let Some(last) = chunk.rows.last().and_then(|rows| rows.bodies().last()) {
            let values = row_values(last)?.collect::<Result<Vec<_>>>()?;
            let text = |position: &usize| {
                values.get(*position).copied().flatten().unwrap_or_default().into()
            };
            chunk.last_key = Some(self.key.1.iter().map(text).collect());
        }
        Ok(Chunk {
            is_last: chunk.count < limit && !is_cut,
            due_at: connection.barrier().await?,
            ..chunk
        })
    }

    async fn read_everything(&mut self, connection: &mut Connection) -> Result<()> {
        let snapshot = self.begin(connection).await?;
        connection.query(&format!("DECLARE rows NO SCROLL CURSOR FOR {}", self.select)).await?;
        let mut wanted = FIRST_CHUNK_ROWS;
        loop {
            let (limit, started) = (self.throttled(wanted), Instant::now());
            connection.start_query(&format!("FETCH {limit} FROM rows")).await?;
            let (mut chunk, mut count) = (Chunk::new(snapshot.clone(), self.total.take()), 0);
            while let Some(rows) = connection.next_rows().await? {
                if chunk.bytes() > 2 * self.chunk_bytes() {
                    count += chunk.count;
                    self.send(Ok(std::mem::replace(
                        &mut chunk,
                        Chunk::new(snapshot.clone(), None),
                    )))
                    .await;
                }
                chunk.push(rows);
            }
            if count + chunk.count < limit {
                connection.query("COMMIT").await?;
                self.send(Ok(Chunk {
                    is_last: true,
                    due_at: connection.barrier().await?,
                    ..chunk
                }))
                .await;
                return Ok(());
            }
            wanted = self.next_size(&chunk);
            let mut hand_over = pin!(self.send(Ok(chunk)).then(|()| self.pace(started, limit)));
            loop {
                self.check_not_in_the_way(connection).await?;
                if tokio::time::timeout(YIELD_INTERVAL, &mut hand_over).await.is_ok() {
                    break;
                }
            }
        }
    }

    /// Fails, so that the copy starts over, if DDL is waiting for its lock. Every writer of the
    /// table would queue behind that DDL.
    async fn check_not_in_the_way(&self, connection: &mut Connection) -> Result<()> {
        let sql = "SELECT FROM pg_locks WHERE NOT granted AND locktype = 'relation'
                   AND pg_backend_pid() = ANY (pg_blocking_pids(pid))";
        if connection.query(sql).await?.is_empty() {
            return Ok(());
        }
        bail!(LockNotAvailable, "the copy of {} has made way for DDL", self.shape.sql_name())
    }

    /// Takes a snapshot. The lock comes first, because a table that is rewritten or truncated looks
    /// empty to an older snapshot.
    async fn begin(&self, connection: &mut Connection) -> Result<Visibility> {
        let name = self.shape.sql_name();
        let sql = format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK {name} IN ACCESS SHARE MODE;
             SELECT pg_current_snapshot() WHERE {}::regclass = {}::oid",
            quote_literal(&name),
            self.shape.oid
        );
        match connection.query_texts(&sql).await?.pop() {
            Some(snapshot) => snapshot.parse(),
            None => bail!(FdwError, "another upstream table has taken the name {name}"),
        }
    }

    async fn send(&self, chunk: Result<Chunk>) {
        self.chunks.send(chunk).await.ok();
        self.handle.wake.notify_one();
        // The next chunk is read only when there is room for it.
        self.chunks.reserve().await.ok();
    }

    fn chunk_bytes(&self) -> u64 {
        self.handle.services.committer.scratch().memory().copy_chunk_bytes() as u64
    }

    fn next_size(&self, chunk: &Chunk) -> u64 {
        let row_bytes = chunk.bytes() / chunk.count.max(1) + ROW_OVERHEAD_BYTES;
        (self.chunk_bytes() / row_bytes).min(8 * chunk.count).max(1)
    }

    fn rate_limit(&self) -> Option<u64> {
        self.handle.services.catalog().copy(self.table)?.job.options.rate_limit
    }

    fn throttled(&self, rows: u64) -> u64 {
        self.rate_limit().map_or(rows, |limit| rows.min(limit / THROTTLED_CHUNKS_PER_SECOND).max(1))
    }

    async fn pace(&self, started: Instant, rows: u64) {
        if let Some(limit) = self.rate_limit() {
            let pause = Duration::from_secs_f64((rows as f64 / limit.max(1) as f64).min(1.0));
            tokio::time::sleep_until(started + pause).await;
        }
    }
}

impl<'a> Blocked<'a> {
    fn new(handle: &'a Handle) -> Self {
        handle.status.lock().blocked_copies += 1;
        Self(handle)
    }
}

impl Drop for Blocked<'_> {
    fn drop(&mut self) {
        self.0.status.lock().blocked_copies -= 1;
    }
}

/// The literals have no type, so the upstream gives each that of its column.
fn row_literal(key: &Key) -> String {
    format!("({})", key.iter().map(|value| quote_literal(value)).collect::<Vec<_>>().join(", "))
}
