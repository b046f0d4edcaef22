//! The stream of a logical replication slot.
//!
//! A task owns the socket. It passes what arrives through a short queue, and reports the confirmed
//! position from a timer. So the server keeps hearing from us while the consumer is busy with a
//! huge transaction or is throttled, and TCP then holds the server back.

use std::convert::Infallible;
use std::time::Duration;

use bytes::{BufMut, Bytes, BytesMut};
use postgres_protocol::message::frontend::CopyData;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::task::AbortOnDropHandle;

use super::frames::{Fields, Frames, malformed};
use super::report::{lost_connection, server_error};
use super::{Connection, Lsn};
use crate::error::Result;
use crate::types::{Timestamp, quote_identifier, quote_literal};

const QUEUE_LENGTH: usize = 4;
const STATUS_INTERVAL: Duration = Duration::from_millis(500);
/// After this much silence, each status message asks for a reply.
const PING_AFTER: Duration = Duration::from_secs(10);
const GIVE_UP_AFTER: Duration = Duration::from_secs(90);

pub enum Event {
    /// A message of the output plugin, for [`super::pgoutput::decode`].
    Data(Bytes),
    /// Every transaction that committed before `sent` has been sent.
    Keepalive { sent: Lsn },
}

pub struct ReplicationStream {
    queue: mpsc::Receiver<Result<Frames>>,
    current: Frames,
    confirmed: watch::Sender<Lsn>,
    _task: AbortOnDropHandle<()>,
}

impl ReplicationStream {
    /// Streams the transactions that commit after `start`, which is also the first confirmed
    /// position.
    pub async fn start(
        mut connection: Connection,
        slot: &str,
        publication: &str,
        start: Lsn,
    ) -> Result<Self> {
        // The grammar of replication commands has no E'' strings, and no escapes but the quote.
        let names = quote_identifier(publication).replace('\'', "''");
        let slot = quote_literal(slot).replace('\'', "\"");
        let command = format!(
            "START_REPLICATION SLOT {slot} LOGICAL {start} \
             (proto_version '1', publication_names '{names}')"
        );
        connection.start_query(&command).await?;
        while connection.receive().await?.0 != b'W' {}
        let (sender, queue) = mpsc::channel(QUEUE_LENGTH);
        let (confirmed, to_report) = watch::channel(start);
        let task = tokio::spawn(async move {
            let Err(error) = pump(connection, &sender, &to_report).await;
            sender.send(Err(error)).await.ok();
        });
        Ok(Self {
            queue,
            current: Frames::default(),
            confirmed,
            _task: AbortOnDropHandle::new(task),
        })
    }

    /// Lets the server discard its WAL up to here. The position must be durable.
    pub fn confirm(&self, position: Lsn) {
        self.confirmed.send_replace(position);
    }

    /// Waits until a message has arrived. It is cancel safe.
    pub async fn ready(&mut self) -> Result<()> {
        if self.current.is_empty() {
            self.current =
                self.queue.recv().await.ok_or_else(|| lost_connection("it has ended"))??;
        }
        Ok(())
    }

    /// Returns the next event, if it has arrived.
    pub fn try_next(&mut self) -> Result<Option<Event>> {
        loop {
            match self.current.next() {
                Some((b'd', body)) => return Event::decode(body).map(Some),
                Some((b'E', body)) => return Err(server_error(&body)),
                Some((b'c' | b'C', _)) => {
                    return Err(lost_connection("the server is shutting down"));
                }
                Some(_) => {}
                None => match self.queue.try_recv() {
                    Ok(frames) => self.current = frames?,
                    Err(_) => return Ok(None),
                },
            }
        }
    }
}

impl Event {
    /// Reads the body of a CopyData message.
    pub fn decode(body: Bytes) -> Result<Self> {
        let mut fields = Fields(&body);
        match fields.u8()? {
            b'w' => {
                let _positions_and_time = fields.bytes(24)?;
                let start = body.len() - fields.0.len();
                Ok(Self::Data({ body }.split_off(start)))
            }
            b'k' => Ok(Self::Keepalive { sent: Lsn(fields.u64()?) }),
            _ => Err(malformed("replication message")),
        }
    }
}

async fn pump(
    mut connection: Connection,
    queue: &mpsc::Sender<Result<Frames>>,
    confirmed: &watch::Receiver<Lsn>,
) -> Result<Infallible> {
    let mut timer = tokio::time::interval(STATUS_INTERVAL);
    timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut heard_at = Instant::now();
    loop {
        let forward = async {
            let room = queue.reserve().await.map_err(lost_connection)?;
            connection.receive_all().await.map(|frames| room.send(Ok(frames)))
        };
        tokio::select! {
            forwarded = forward => heard_at = forwarded.map(|()| Instant::now())?,
            _ = timer.tick() => {
                // While the queue is full, the silence is our own doing.
                if queue.capacity() < QUEUE_LENGTH {
                    heard_at = Instant::now();
                }
                if heard_at.elapsed() > GIVE_UP_AFTER {
                    return Err(lost_connection("the server has stopped answering"));
                }
                let status = status_message(*confirmed.borrow(), heard_at.elapsed() > PING_AFTER);
                connection.send(|out| CopyData::new(status).map(|it| it.write(out))).await?;
            }
        }
    }
}

fn status_message(confirmed: Lsn, wants_reply: bool) -> BytesMut {
    let mut message = BytesMut::new();
    message.put_u8(b'r');
    // An epoch is written, flushed and applied all at once.
    (0..3).for_each(|_| message.put_u64(confirmed.0));
    message.put_i64(Timestamp::now().0);
    message.put_u8(wants_reply.into());
    message
}
