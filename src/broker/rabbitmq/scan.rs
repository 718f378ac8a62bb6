//! One pass over a queue: messages are held unacknowledged, and handed back at the end.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::sync::{Mutex, Notify, mpsc};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::Cluster;
use super::config::{Queue, QueueType};
use super::counting::{Health, down_error};
use super::errors::Doing;
use super::lanes::Lanes;
use super::link::Count;
use super::options::PublishedIn;
use super::protocol_check::{Scope, likeness_of};
use super::reader::Reader;
use super::renewal::Renewal;
use super::stream::StreamReader;
use crate::broker::{Batch, Held, Receipt, Scan, ScanInfo, ScanOptions, Secured, Step};
use crate::error::{Error, Result};

const DEFAULT_CONSUMER_TIMEOUT_MS: u64 = 30 * 60 * 1000;
/// How long the broker may take to notice an ack, or that a killed process has gone.
const SETTLING: Duration = Duration::from_secs(5);

/// How long acks get to reach another node, where nothing shows that they have.
const ACK_DETOUR: Duration = Duration::from_millis(250);

/// Reads a window at a time. A batch may be empty or large.
#[async_trait]
pub trait Pump: Send {
    async fn step(&mut self) -> Result<Step>;
    /// Called once the caller has done all its removing, and before the rest is handed back.
    async fn close(&mut self) -> Result<()>;
}

/// What a scan and its reading task share.
pub struct Reading {
    pub cluster: Arc<Cluster>,
    pub queue: Queue,
    pub lanes: Lanes,
    /// The queue's length at the start.
    pub initial: u64,
    /// Someone else was reading at the start.
    pub contended: bool,
    pub sorts_by_priority: bool,
    pub round_trip: Duration,
    /// Messages that stay held until the end.
    pub kept: AtomicU64,
    /// Locked while a window is read, so that it agrees with the queue's length.
    pub tally: Mutex<Tally>,
}

#[derive(Default)]
pub struct Tally {
    pub taken: u64,
    /// Published by renewal.
    pub copies: u64,
    /// Held only until the round ends, and not among those taken.
    pub unsure: u64,
}

impl Reading {
    pub async fn count(&self) -> Result<Count> {
        self.cluster.link.count(&self.queue.name).await.doing("read", &self.queue.name)
    }

    /// The same, but a queue that is down does not pass for empty.
    pub async fn count_or_fail(&self) -> Result<Count> {
        let name = &self.queue.name;
        match self.cluster.health(&self.queue).await.doing("read", name)? {
            Health::Up(count) => Ok(count),
            Health::Down(why) => Err(down_error("read", name, &why)),
        }
    }

    /// Whether another client may hold messages. With `patient`, also after things have settled.
    pub async fn has_other_holders(&self, patient: bool) -> Result<bool> {
        let (mut settled, mut ours) = (Instant::now(), self.lanes.holding().messages);
        let mut pause = Duration::from_millis(2);
        while self.others_now().await? {
            if std::mem::replace(&mut ours, self.lanes.holding().messages) != ours {
                settled = Instant::now();
            }
            if !patient || settled.elapsed() > SETTLING {
                return Ok(true);
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
        Ok(false)
    }

    /// Our own share is read last, so an ack that lands meanwhile cannot hide another holder.
    async fn others_now(&self) -> Result<bool> {
        if self.queue.kind == QueueType::Quorum {
            // It counts whoever holds a message as a consumer.
            return Ok(self.count().await?.consumers > self.lanes.holding().consumers);
        }
        if !self.queue.is_guessed
            && let Some(held) = self.cluster.held(&self.queue.name).await
        {
            return Ok(held > self.lanes.holding().messages);
        }
        Ok(self.count().await?.consumers > self.lanes.holding().consumers)
    }

    /// Acks reach a classic queue on another node by a detour, and a channel's closing can overtake
    /// them. Their messages would then come back. AMQP 0-9-1 has no answer that takes the same way,
    /// but the management API asks the queue itself how many messages are held.
    async fn await_acks(&self) -> Result<()> {
        let name = &self.queue.name;
        if self.queue.is_guessed || self.contended || self.cluster.held(name).await.is_none() {
            tokio::time::sleep(ACK_DETOUR).await;
        } else if self.has_other_holders(true).await?
            && self.count().await?.consumers == self.lanes.holding().consumers
        {
            return Err(Error::failed(format!(
                "cannot tell whether {name:?} has taken every removal"
            ))
            .detail("messages that were sent or saved may be in the DLQ too")
            .hint("look at what is left with `dlqctl query`"));
        }
        Ok(())
    }
}

/// Refuses a queue that a scan would harm whatever its length.
async fn refuse_harm(cluster: &Cluster, queue: &Queue, options: &ScanOptions) -> Result<()> {
    let name = &queue.name;
    if queue.delays_returns() {
        return Err(Error::refused(format!(
            "cannot read {name:?} safely: it has delayed retry, so a look would hide its messages"
        ))
        .hint(format!("turn that off with `{}`", cluster.setup_command(name).await)));
    }
    let is_vouched_for = cluster.options.published_in == Some(PublishedIn::Amqp091);
    if options.removing && queue.auto_delete && cluster.speaks_amqp10() && !is_vouched_for {
        return Err(Error::refused(format!(
            "cannot remove from {name:?} safely: its AMQP 1.0 messages would lose fields"
        ))
        .detail("it is or may be an auto-delete queue, which reading over AMQP 1.0 would delete")
        .hint("if all its messages were published over 0-9-1, add --published-in 0-9-1"));
    }
    Ok(())
}

pub async fn open(cluster: Arc<Cluster>, dlq: &str, options: ScanOptions) -> Result<Box<dyn Scan>> {
    let queue = cluster.readable(dlq).await?;
    refuse_harm(&cluster, &queue, &options).await?;
    let (kind, limit, is_guessed) = (queue.kind, queue.delivery_limit(), queue.is_guessed);
    let mut reading = Reading {
        lanes: Lanes::new(cluster.clone(), dlq, kind, options.removing || limit.is_some()),
        sorts_by_priority: kind == QueueType::Quorum
            || is_guessed
            || queue.argument("max-priority").is_some(),
        cluster,
        queue,
        round_trip: Duration::ZERO,
        initial: 0,
        contended: false,
        kept: AtomicU64::new(0),
        tally: Mutex::default(),
    };
    reading.contended = kind != QueueType::Stream && reading.has_other_holders(true).await?;
    reading.initial = reading.count_or_fail().await?.ready;
    if options.removing {
        let asked = Instant::now();
        reading.count().await?;
        reading.round_trip = asked.elapsed();
    }
    let acks_may_lag = options.removing
        && kind == QueueType::Classic
        && reading.initial > 0
        && (is_guessed || reading.cluster.management.nodes().await.len() != 1);
    let (reading, controls) = (Arc::new(reading), Arc::new(Controls::default()));
    let batch_size = options.batch_size;
    let pump: Box<dyn Pump> = match kind {
        QueueType::Stream => Box::new(StreamReader::open(reading.clone()).await?),
        _ => Box::new(open_reader(reading.clone(), options, controls.stop.clone()).await?),
    };
    let (outbox, steps) = mpsc::channel(1);
    // A window that is dropped leaves messages held that we have not seen. A delivery limit would be
    // charged for them, and they would pass for acks that have yet to arrive.
    let interruptible = limit.is_none() && !acks_may_lag;
    let task = tokio::spawn(pump_ahead(pump, outbox, controls.clone(), interruptible));
    let inbox = Mutex::new(Inbox { steps, letters: VecDeque::new() });
    Ok(Box::new(QueueScan {
        reading,
        batch_size,
        acks_may_lag,
        inbox,
        controls,
        task: Mutex::new(Some(task)),
    }))
}

async fn open_reader(
    reading: Arc<Reading>,
    options: ScanOptions,
    stop: CancellationToken,
) -> Result<Reader> {
    let Reading { cluster, queue, initial, contended, lanes, .. } = &*reading;
    let scope = Scope::of(cluster, queue, *initial).await;
    // Even an empty queue is read if another consumer may hand messages back.
    let renewal = match queue.delivery_limit() {
        Some(limit) if *initial > 0 || *contended => {
            let reads = if scope.is_checking() { 2 } else { 1 };
            Some(Renewal::prepare(cluster, queue, &options, [limit, *initial, reads]).await?)
        }
        _ => None,
    };
    if *initial > 0 {
        lanes.expect(options.hints.first.unwrap_or(u64::MAX).min(*initial)).await?;
    }
    Ok(Reader::new(reading, options, scope, renewal, stop))
}

type Pumped = (Box<dyn Pump>, Result<()>);

#[derive(Default)]
struct Controls {
    start: Notify,
    stop: CancellationToken,
}

/// Reads the next window once the caller has started on the last. Returns the pump, and a failure
/// that the caller has not been told of.
async fn pump_ahead(
    mut pump: Box<dyn Pump>,
    outbox: mpsc::Sender<Result<Step>>,
    controls: Arc<Controls>,
    interruptible: bool,
) -> Pumped {
    let stop = &controls.stop;
    let mut outcome = Ok(());
    stop.run_until_cancelled(controls.start.notified()).await;
    while !stop.is_cancelled()
        && let Some(Ok(slot)) = stop.run_until_cancelled(outbox.reserve()).await
    {
        let step = tokio::select! {
            step = pump.step() => step,
            () = stop.cancelled(), if interruptible => break,
        };
        let last = !matches!(step, Ok(Step::Batch(_)));
        match step {
            Err(error) if stop.is_cancelled() => outcome = Err(error),
            step => slot.send(step),
        }
        if last {
            break;
        }
    }
    (pump, outcome)
}

struct Inbox {
    steps: mpsc::Receiver<Result<Step>>,
    letters: VecDeque<Held>,
}

struct QueueScan {
    reading: Arc<Reading>,
    batch_size: usize,
    acks_may_lag: bool,
    inbox: Mutex<Inbox>,
    controls: Arc<Controls>,
    task: Mutex<Option<JoinHandle<Pumped>>>,
}

#[async_trait]
impl Scan for QueueScan {
    fn info(&self) -> ScanInfo {
        let queue = &self.reading.queue;
        let removable = queue.kind != QueueType::Stream;
        let timeout = queue.limit("consumer-timeout").unwrap_or(DEFAULT_CONSUMER_TIMEOUT_MS);
        ScanInfo {
            name: queue.name.clone(),
            expected: Some(self.reading.initial),
            removable,
            exclusive_delivery: removable,
            hold_limit: removable.then(|| Duration::from_millis(timeout)),
        }
    }

    async fn next(&self) -> Result<Step> {
        self.controls.start.notify_one();
        let mut inbox = self.inbox.lock().await;
        while inbox.letters.is_empty() {
            let ended = || {
                Error::failed(format!(
                    "cannot read {:?}: the scan has ended",
                    self.reading.queue.name
                ))
            };
            match inbox.steps.recv().await.ok_or_else(ended)?? {
                Step::Batch(window) => inbox.letters = window.letters.into(),
                end => return Ok(end),
            }
        }
        let mut batch = Batch::cut_from(&mut inbox.letters, self.batch_size);
        // After a crash the reader takes a lane's messages again, and skips those that were given.
        batch.letters.retain(|Held { letter, receipt, .. }| {
            let lane = self.reading.lanes.lane_of(*receipt);
            lane.is_none_or(|(lane, tag)| lane.give(tag, likeness_of(letter)))
        });
        Ok(Step::Batch(batch))
    }

    fn keep(&self, receipts: &[Receipt]) {
        self.reading.kept.fetch_add(receipts.len() as u64, Ordering::Relaxed);
        self.reading.lanes.answered(receipts);
    }

    async fn remove(&self, secured: Secured) -> Result<Vec<(Receipt, String)>> {
        Ok(self.reading.lanes.remove(secured.receipts()).await)
    }

    async fn arrivals(&self) -> Result<u64> {
        let tally = self.reading.tally.lock().await;
        let ever = self.reading.count().await?.ready + tally.taken + tally.unsure;
        Ok(ever.saturating_sub(self.reading.initial + tally.copies))
    }

    async fn close(&self) -> Result<()> {
        self.controls.stop.cancel();
        let Some(task) = self.task.lock().await.take() else { return Ok(()) };
        let read = match task.await {
            Ok((mut pump, read)) => pump.close().await.and(read),
            Err(panic) => {
                Err(Error::failed(format!("cannot read {:?}: {panic}", self.reading.queue.name)))
            }
        };
        let acknowledged = if self.acks_may_lag { self.reading.await_acks().await } else { Ok(()) };
        let closed = self.reading.lanes.close().await;
        read.and(acknowledged).and(closed)
    }
}

impl Drop for QueueScan {
    fn drop(&mut self) {
        self.controls.stop.cancel();
    }
}
