//! One pass over a topic. It joins no group, commits no offset and holds nothing.

mod bounds;
mod ledger;
mod pointers;
mod pump;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

use self::bounds::Bounds;
pub use self::bounds::span;
use self::ledger::{Ledger, Standing};
use self::pump::Pump;
use super::convert::Origin;
use super::errors::cannot;
use super::lookup::{Cluster, Config, Extent, Operation, Position, Topic};
use crate::broker::{Receipt, Recycler, Scan, ScanInfo, ScanOptions, Secured, Step, Verdict};
use crate::error::{Error, Result};
use crate::sync::lock;

/// A scan that is wanted for fewer records than this fetches little at a time.
const FEW: u64 = 500;
/// The reading thread can fill a whole window while the last is being confirmed.
const BATCHES_AHEAD: usize = 4;
/// The reading thread may be stuck on a broker that does not answer.
const CLOSING: Duration = Duration::from_secs(1);

pub struct LogScan {
    cluster: Arc<Cluster>,
    topic: Topic,
    removing: bool,
    held: BTreeMap<i32, Extent>,
    wanted: BTreeMap<i32, Extent>,
    ledger: watch::Sender<Ledger>,
    /// It starts at the first `next`, since some scans only count arrivals.
    pump: Mutex<Option<Pump>>,
    pumping: Mutex<Option<JoinHandle<()>>>,
    steps: tokio::sync::Mutex<mpsc::Receiver<Result<Step>>>,
    is_read_whole: AtomicBool,
    recycler: Recycler,
}

impl LogScan {
    pub async fn open(cluster: Arc<Cluster>, dlq: &str, options: ScanOptions) -> Result<Self> {
        let topic = cluster.existing_topic(dlq).await?;
        if topic.rights.deny(Operation::Read) {
            return Err(Error::failed(format!("cannot read {dlq:?}: this user lacks Read on it")));
        }
        let (Bounds { held, wanted, gaps }, config) =
            tokio::join!(Bounds::of(&cluster, &topic, &options), cluster.topic_config(dlq));
        if options.removing {
            check_removable(&topic, config.as_ref().ok())?;
        }
        let mut ledger = Ledger::default();
        for (partition, all) in held.iter().filter(|(it, all)| all.start < wanted[it].start) {
            ledger.block(*partition, all.start);
        }
        let expected: u64 = wanted.values().map(span).sum();
        let (ledger, (out, steps)) = (watch::Sender::new(ledger), mpsc::channel(BATCHES_AHEAD));
        let (recycler, finished) = Recycler::new();
        let pump = Pump {
            cluster: cluster.clone(),
            runtime: Handle::current(),
            origin: Origin::new(&topic, config.as_ref().ok()),
            wanted: wanted.clone(),
            gaps,
            batch_size: options.batch_size,
            wants_few: options.hints.first.unwrap_or(expected) < FEW,
            reads_frameworks: options.hints.reads_frameworks,
            ledger: ledger.clone(),
            out,
            finished,
        };
        Ok(Self {
            cluster,
            topic,
            removing: options.removing,
            held,
            wanted,
            ledger,
            pump: Some(pump).into(),
            pumping: Mutex::default(),
            steps: steps.into(),
            is_read_whole: false.into(),
            recycler,
        })
    }

    async fn delete_before(&self, offsets: BTreeMap<i32, i64>) -> Result<()> {
        if offsets.is_empty() {
            return Ok(());
        }
        let deleted = self.cluster.delete_before(&self.topic, &offsets).await;
        deleted.map_err(|error| cannot(format_args!("remove from {:?}", self.topic.name), error))
    }

    /// Deletes the transaction markers and aborted records behind a partition's last dead letter,
    /// which would count towards its depth.
    async fn delete_leftovers(&self) -> Result<()> {
        let ends = BTreeMap::from_iter(self.wanted.iter().filter_map(|(partition, extent)| {
            let secured_to = self.ledger.borrow().wholly_secured(*partition)?;
            (secured_to.max(extent.start) < extent.end).then_some((*partition, extent.end))
        }));
        self.delete_before(ends).await
    }
}

fn check_removable(topic: &Topic, config: Option<&Config>) -> Result<()> {
    let why = if topic.rights.deny(Operation::Delete) {
        "this user lacks Delete on it"
    } else if config.is_some_and(|config| !config.allows_deletion()) {
        "its cleanup.policy is only compact"
    } else {
        return Ok(());
    };
    Err(Error::refused(format!("cannot remove from {:?}: {why}", topic.name))
        .hint("`dlqctl export` without --remove keeps a copy"))
}

fn obstacle(standing: Standing) -> Option<String> {
    let Standing::Blocked { partition, by } = standing else { return None };
    Some(format!(
        "Kafka deletes only a partition's oldest records, and offset {by} of partition {partition} stays"
    ))
}

#[async_trait]
impl Scan for LogScan {
    fn info(&self) -> ScanInfo {
        ScanInfo {
            name: self.topic.name.clone(),
            expected: Some(self.wanted.values().map(span).sum()),
            removes_prefixes: true,
            ..ScanInfo::default()
        }
    }

    async fn next(&self) -> Result<Step> {
        if let Some(pump) = lock(&self.pump).take() {
            *lock(&self.pumping) = Some(tokio::task::spawn_blocking(|| pump.run()));
        }
        let step = self.steps.lock().await.recv().await;
        let step = step.ok_or_else(|| Error::failed("the scan has stopped"))??;
        self.is_read_whole.store(matches!(step, Step::End(Verdict::Complete)), Ordering::Relaxed);
        Ok(step)
    }

    fn keep(&self, receipts: &[Receipt]) {
        self.ledger.send_modify(|ledger| receipts.iter().for_each(|receipt| ledger.keep(*receipt)));
    }

    fn recycler(&self) -> Recycler {
        self.recycler.clone()
    }

    fn why_it_stays(&self, receipt: Receipt) -> Option<String> {
        let mut place = None;
        self.ledger.send_modify(|ledger| place = ledger.secure(receipt));
        obstacle(self.ledger.borrow().standing(place?))
    }

    async fn remove(&self, secured: Secured) -> Result<Vec<(Receipt, String)>> {
        let mut places = Vec::new();
        self.ledger.send_modify(|ledger| {
            places.extend(
                secured.receipts().iter().filter_map(|it| Some((*it, ledger.secure(*it)?))),
            );
        });
        // Older records are in batches that are being settled beside this one.
        let is_decided =
            |ledger: &Ledger| places.iter().all(|it| ledger.standing(it.1) != Standing::Waiting);
        _ = self.ledger.subscribe().wait_for(is_decided).await;
        let (mut ends, mut staying) = (BTreeMap::new(), Vec::new());
        for (receipt, place @ (partition, offset)) in places {
            match obstacle(self.ledger.borrow().standing(place)) {
                Some(why) => staying.push((receipt, why)),
                None => _ = ends.insert(partition, offset + 1),
            }
        }
        self.delete_before(ends).await.map(|()| staying)
    }

    async fn arrivals(&self) -> Result<u64> {
        let name = &self.topic.name;
        // The topic may have gained partitions.
        let topic = self.cluster.existing_topic(name).await?;
        let mut arrivals = 0;
        for ((_, partition), end) in self.cluster.offsets(&[topic], Position::End).await {
            let (end, _) = end.map_err(|error| cannot(format_args!("watch {name:?}"), error))?;
            arrivals += span(&(self.held.get(&partition).map_or(0, |old| old.end)..end));
        }
        Ok(arrivals)
    }

    async fn close(&self) -> Result<()> {
        self.steps.lock().await.close();
        let pumping = lock(&self.pumping).take();
        if let Some(pumping) = pumping {
            _ = tokio::time::timeout(CLOSING, pumping).await;
        }
        match self.removing && self.is_read_whole.load(Ordering::Relaxed) {
            true => self.delete_leftovers().await,
            false => Ok(()),
        }
    }
}
