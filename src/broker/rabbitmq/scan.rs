//! One pass over a queue: messages are held unacknowledged, and handed back at the end.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use lapin::options::BasicGetOptions;
use tokio::sync::{Mutex, Notify, mpsc};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::Cluster;
use super::config::{Queue, QueueType};
use super::errors::{Doing, RESOURCE_LOCKED, code, timed};
use super::lanes::Lanes;
use super::link::{Count, REPLY_SUCCESS, short};
use super::reader::Reader;
use super::renewal::Renewal;
use super::stream::StreamReader;
use crate::broker::{Batch, Held, Receipt, Scan, ScanInfo, ScanOptions, Secured, Step};
use crate::error::{Error, Result};

const DEFAULT_CONSUMER_TIMEOUT_MS: u64 = 30 * 60 * 1000;
/// How long the broker may take to notice an ack, or that a killed process has gone.
const SETTLING: Duration = Duration::from_secs(5);

/// Acks reach a classic queue on another node by a detour, and a channel's closing can overtake them.
/// Their messages would then come back. Nothing tells when they have arrived.
const ACK_DETOUR: Duration = Duration::from_millis(250);

/// Reads a window at a time. A batch may be empty or large.
#[async_trait]
pub trait Pump: Send {
    async fn step(&mut self) -> Result<Step>;
    async fn close(&mut self);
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
    /// Whether the management API answers.
    managed: bool,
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
}

impl Reading {
    pub async fn count(&self) -> Result<Count> {
        self.cluster.link.count(&self.queue.name).await.doing("read", &self.queue.name)
    }

    /// A quorum queue that has no leader says that it is empty, so that answer is put to the test.
    async fn length(&self) -> Result<u64> {
        let name = &self.queue.name;
        let count = self.count().await?;
        if self.queue.kind != QueueType::Quorum || count.ready + count.consumers > 0 {
            return Ok(count.ready);
        }
        let first = async {
            let channel = self.cluster.link.channel().await?;
            let first = channel.basic_get(short(name)?, BasicGetOptions::default()).await?;
            channel.close(REPLY_SUCCESS, "done".into()).await.map(|()| first)
        };
        match timed(first).await {
            // A queue with a single active consumer allows no basic.get.
            Err(error) if code(&error) == Some(RESOURCE_LOCKED) => Ok(0),
            Ok(Some(_)) => {
                self.has_other_holders(true).await?;
                Ok(self.count().await?.ready)
            }
            first => first.map(|_| 0).doing("read", name),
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
            return Ok(self.count().await?.consumers > self.lanes.holding().lanes);
        }
        if self.managed
            && let Some(held) = self.cluster.held(&self.queue.name).await
        {
            return Ok(held > self.lanes.holding().messages);
        }
        Ok(self.count().await?.consumers > 0)
    }
}

pub async fn open(cluster: Arc<Cluster>, dlq: &str, options: ScanOptions) -> Result<Box<dyn Scan>> {
    let (queue, managed) = cluster.readable(dlq).await?;
    let (kind, limit) = (queue.kind, queue.delivery_limit());
    let mut reading = Reading {
        lanes: Lanes::new(cluster.clone(), dlq, kind, options.removing || limit.is_some()),
        sorts_by_priority: kind == QueueType::Quorum
            || !managed
            || queue.argument("max-priority").is_some(),
        cluster,
        queue,
        managed,
        round_trip: Duration::ZERO,
        initial: 0,
        contended: false,
        kept: AtomicU64::new(0),
        tally: Mutex::default(),
    };
    reading.contended = kind != QueueType::Stream && reading.has_other_holders(true).await?;
    reading.initial = reading.length().await?;
    if options.removing {
        let asked = Instant::now();
        reading.count().await?;
        reading.round_trip = asked.elapsed();
    }
    let acks_may_lag = options.removing
        && kind == QueueType::Classic
        && reading.initial > 0
        && !(managed && reading.cluster.management.nodes().await.len() == 1);
    let reading = Arc::new(reading);
    let batch_size = options.batch_size;
    let pump: Box<dyn Pump> = match (kind, limit) {
        (QueueType::Stream, _) => Box::new(StreamReader::open(reading.clone()).await?),
        (_, Some(limit)) if reading.initial > 0 || reading.contended => {
            let renewal =
                Renewal::prepare(&reading.cluster, &reading.queue, limit, reading.initial);
            Box::new(Reader::new(reading.clone(), options, Some(renewal.await?)))
        }
        _ => Box::new(Reader::new(reading.clone(), options, None)),
    };
    let (outbox, steps) = mpsc::channel(1);
    let controls = Arc::new(Controls::default());
    // Each read counts against a delivery limit, so a window under way must be seen through.
    let task = tokio::spawn(pump_ahead(pump, outbox, controls.clone(), limit.is_none()));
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

#[derive(Default)]
struct Controls {
    start: Notify,
    stop: CancellationToken,
}

/// Reads the next window once the caller has started on the last. Returns a failure that the
/// caller has not been told of.
async fn pump_ahead(
    mut pump: Box<dyn Pump>,
    outbox: mpsc::Sender<Result<Step>>,
    controls: Arc<Controls>,
    interruptible: bool,
) -> Result<()> {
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
    pump.close().await;
    outcome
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
    task: Mutex<Option<JoinHandle<Result<()>>>>,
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
        Ok(Step::Batch(Batch::cut_from(&mut inbox.letters, self.batch_size)))
    }

    fn keep(&self, receipts: &[Receipt]) {
        self.reading.kept.fetch_add(receipts.len() as u64, Ordering::Relaxed);
    }

    async fn remove(&self, secured: Secured) -> Result<Vec<(Receipt, String)>> {
        Ok(self.reading.lanes.remove(secured.receipts()).await)
    }

    async fn arrivals(&self) -> Result<u64> {
        let tally = self.reading.tally.lock().await;
        let ever = self.reading.count().await?.ready + tally.taken;
        Ok(ever.saturating_sub(self.reading.initial + tally.copies))
    }

    async fn close(&self) -> Result<()> {
        self.controls.stop.cancel();
        let read = match self.task.lock().await.take() {
            Some(task) => task.await.unwrap_or(Ok(())),
            None => Ok(()),
        };
        if self.acks_may_lag {
            tokio::time::sleep(ACK_DETOUR).await;
        }
        self.reading.lanes.close().await.and(read)
    }
}

impl Drop for QueueScan {
    fn drop(&mut self) {
        self.controls.stop.cancel();
    }
}
