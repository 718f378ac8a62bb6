//! One pass over a queue: messages are held unacknowledged, and handed back at the end.

mod channels;
mod fetch;
mod held_tags;
mod holder;
mod holders;
mod isolation;
mod memory_budget;
mod origin;
mod protocol_check;
mod queue_reader;
mod remaining;
mod renewal;
mod rounds;
mod state;
mod stream;
mod stream_cursor;
mod wear;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::sync::{Mutex, Notify, mpsc};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use self::holders::Holders;
use self::protocol_check::CheckScope;
use self::queue_reader::QueueReader;
use self::renewal::Renewal;
use self::state::{FetchReader, ScanState};
use self::stream::StreamReader;
use super::cluster::Cluster;
use super::digest::digest_of;
use super::options::PublishedIn;
use super::topology::queue::{Queue, QueueType};
use crate::broker::{Batch, Held, Receipt, Scan, ScanInfo, ScanOptions, Secured, Step};
use crate::error::{Error, Result};

const DEFAULT_CONSUMER_TIMEOUT_MS: u64 = 30 * 60 * 1000;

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
    if !options.is_one_of_many {
        // These count against the user's limits.
        cluster.connection.keep_one_spare_channel();
        cluster.idle.close().await;
    }
    let queue = cluster.settings_for_reading(dlq).await?;
    refuse_harm(&cluster, &queue, &options).await?;
    let (kind, limit, is_guessed) = (queue.kind, queue.delivery_limit(), queue.is_guessed);
    let mut state = ScanState {
        holders: Holders::new(cluster.clone(), &queue, &options),
        sorts_by_priority: kind == QueueType::Quorum
            || is_guessed
            || queue.argument("max-priority").is_some(),
        cluster,
        queue,
        round_trip: Duration::ZERO,
        initial_depth: 0,
        contended: false,
        kept: AtomicU64::new(0),
        counts: Mutex::default(),
    };
    state.contended = kind != QueueType::Stream && state.may_be_held_elsewhere(true).await?;
    state.initial_depth = state.count_or_fail().await?.ready;
    if options.removing {
        let asked = Instant::now();
        state.count().await?;
        state.round_trip = asked.elapsed();
    }
    let acks_may_lag = options.removing
        && kind == QueueType::Classic
        && state.initial_depth > 0
        && (is_guessed || state.cluster.management.nodes().await.len() != 1);
    let (state, controls) = (Arc::new(state), Arc::new(Controls::default()));
    let batch_size = options.batch_size;
    let reader: Box<dyn FetchReader> = match kind {
        QueueType::Stream => Box::new(StreamReader::open(state.clone()).await?),
        _ => Box::new(open_reader(state.clone(), options, controls.stop.clone()).await?),
    };
    let (outbox, steps) = mpsc::channel(1);
    // A fetch that is dropped leaves messages held that we have not seen. They would count
    // against a delivery limit. They would also keep the broker's count of held messages up, and
    // that count is how we know that our acks have reached another node.
    let interruptible = limit.is_none() && !acks_may_lag;
    let task = tokio::spawn(read_ahead(reader, outbox, controls.clone(), interruptible));
    let inbox = Mutex::new(Inbox { steps, letters: VecDeque::new() });
    Ok(Box::new(QueueScan {
        state,
        batch_size,
        acks_may_lag,
        inbox,
        controls,
        task: Mutex::new(Some(task)),
    }))
}

async fn open_reader(
    state: Arc<ScanState>,
    options: ScanOptions,
    stop: CancellationToken,
) -> Result<QueueReader> {
    let ScanState { cluster, queue, initial_depth, contended, holders, .. } = &*state;
    let scope = CheckScope::of(cluster, queue, *initial_depth).await;
    // Even an empty queue is read if another consumer may hand messages back.
    let renewal = match queue.delivery_limit() {
        Some(limit) if *initial_depth > 0 || *contended => {
            let reads = if scope.is_checking() { 2 } else { 1 };
            Some(Renewal::prepare(cluster, queue, &options, [limit, *initial_depth, reads]).await?)
        }
        _ => None,
    };
    if *initial_depth > 0 {
        holders
            .open_enough_for(options.hints.first.unwrap_or(u64::MAX).min(*initial_depth))
            .await?;
    }
    Ok(QueueReader::new(state, options, scope, renewal, stop))
}

type Finished = (Box<dyn FetchReader>, Result<()>);

#[derive(Default)]
struct Controls {
    start: Notify,
    stop: CancellationToken,
}

/// Reads the next fetch once the caller has started on the last. Returns the reader, and a failure
/// that the caller has not been told of.
async fn read_ahead(
    mut reader: Box<dyn FetchReader>,
    outbox: mpsc::Sender<Result<Step>>,
    controls: Arc<Controls>,
    interruptible: bool,
) -> Finished {
    let stop = &controls.stop;
    let mut outcome = Ok(());
    stop.run_until_cancelled(controls.start.notified()).await;
    while !stop.is_cancelled()
        && let Some(Ok(slot)) = stop.run_until_cancelled(outbox.reserve()).await
    {
        let step = tokio::select! {
            step = reader.step() => step,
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
    (reader, outcome)
}

struct Inbox {
    steps: mpsc::Receiver<Result<Step>>,
    letters: VecDeque<Held>,
}

struct QueueScan {
    state: Arc<ScanState>,
    batch_size: usize,
    acks_may_lag: bool,
    inbox: Mutex<Inbox>,
    controls: Arc<Controls>,
    task: Mutex<Option<JoinHandle<Finished>>>,
}

#[async_trait]
impl Scan for QueueScan {
    fn info(&self) -> ScanInfo {
        let queue = &self.state.queue;
        let removable = queue.kind != QueueType::Stream;
        let timeout = queue.limit("consumer-timeout").unwrap_or(DEFAULT_CONSUMER_TIMEOUT_MS);
        ScanInfo {
            name: queue.name.clone(),
            expected: Some(self.state.initial_depth),
            removable,
            removes_prefixes: false,
            hides_held_messages: removable,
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
                    self.state.queue.name
                ))
            };
            match inbox.steps.recv().await.ok_or_else(ended)?? {
                Step::Batch(fetch) => inbox.letters = fetch.letters.into(),
                end => return Ok(end),
            }
        }
        let mut batch = Batch::cut_from(&mut inbox.letters, self.batch_size);
        // If a message crashes the broker's end of a holder, the reader takes the holder's messages
        // again. It skips those that were marked here as given to the caller.
        batch.letters.retain(|Held { letter, receipt, .. }| {
            let holder = self.state.holders.holder_of(*receipt);
            holder.is_none_or(|(holder, tag)| holder.give(tag, digest_of(letter)))
        });
        Ok(Step::Batch(batch))
    }

    fn keep(&self, receipts: &[Receipt]) {
        self.state.kept.fetch_add(receipts.len() as u64, Ordering::Relaxed);
        self.state.holders.keep(receipts);
    }

    async fn remove(&self, secured: Secured) -> Result<Vec<(Receipt, String)>> {
        Ok(self.state.holders.remove(secured.receipts()).await)
    }

    async fn arrivals(&self) -> Result<u64> {
        let counts = self.state.counts.lock().await;
        let ever = self.state.count().await?.ready + counts.taken + counts.unsure;
        Ok(ever.saturating_sub(self.state.initial_depth + counts.copies))
    }

    async fn close(&self) -> Result<()> {
        self.controls.stop.cancel();
        let Some(task) = self.task.lock().await.take() else { return Ok(()) };
        let read = match task.await {
            Ok((mut reader, read)) => reader.close().await.and(read),
            Err(panic) => {
                Err(Error::failed(format!("cannot read {:?}: {panic}", self.state.queue.name)))
            }
        };
        let acknowledged = if self.acks_may_lag { self.state.await_acks().await } else { Ok(()) };
        let closed = self.state.holders.close().await;
        read.and(acknowledged).and(closed)
    }
}

impl Drop for QueueScan {
    fn drop(&mut self) {
        self.controls.stop.cancel();
    }
}
