//! A broker in memory that fails where its script says. It panics at the moment a promise breaks,
//! so every step of a run is also checked as if the process had been killed there.

mod world;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use dlqctl::broker::{
    Batch, BatchOutcome, Broker, Dlq, Held, Listing, Load, Outcome, Outgoing, Pending, Prepared,
    Progress, Receipt, Scan, ScanInfo, ScanOptions, Secured, Sink, SinkOptions, Step, Verdict,
    Watch,
};
use dlqctl::error::{Error, Result};
use dlqctl::model::{BrokerKind, DeadLetter};

pub use self::world::{Call, Consumer, Fault, Readers, World, all_text};

pub const DLQ: &str = "orders.dlq";
pub const WORK: &str = "orders";

#[derive(Clone)]
pub struct Memory(pub Arc<Mutex<World>>);

impl Memory {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().expect("the broker has seen a promise break")
    }

    /// Takes a little time, and gives the fault that the call must show.
    async fn enter(&self, call: Call) -> Option<Fault> {
        let (fault, delay) = {
            let world = &mut *self.world();
            assert!(world.calls.len() < 100_000, "the run does not end");
            world.let_the_consumer_work();
            let by_kind = world.next.iter().position(|(kind, _)| *kind == call);
            let by_kind = by_kind.map(|place| world.next.remove(place).1);
            let fault = world.script.remove(&world.calls.len()).or(by_kind);
            world.calls.push(call);
            if fault == Some(Fault::Signal) {
                world.interrupt.raise(143);
            }
            let usual = if call == Call::Remove { 50 } else { 1 };
            (fault, world.delays.as_mut().map_or(usual, |random| random.u64(..=usual * 2)))
        };
        if call != Call::Prepare {
            tokio::time::sleep(Duration::from_millis(delay)).await;
        }
        fault.filter(|fault| *fault != Fault::Signal)
    }

    async fn call(&self, call: Call) -> Result<()> {
        self.enter(call).await.map_or(Ok(()), |_| Err(lost()))
    }
}

fn lost() -> Error {
    Error::failed("the connection is lost")
}

#[async_trait]
impl Broker for Memory {
    fn kind(&self) -> BrokerKind {
        BrokerKind::RabbitMq
    }

    fn identity(&self) -> String {
        format!("memory://{}", self.world().name)
    }

    fn is_read_only(&self) -> bool {
        self.world().is_read_only
    }

    async fn list(&self) -> Result<Listing> {
        if self.world().cannot_list {
            return Err(lost());
        }
        Ok(Listing { dlqs: vec![self.describe(DLQ).await?], verdict: Verdict::Complete })
    }

    /// The DLQ answers to its name in any case.
    async fn describe(&self, dlq: &str) -> Result<Dlq> {
        let world = self.world();
        let depth = world.has_depth.then_some(world.dlq.len() as u64);
        let (name, groups) = (dlq.to_lowercase(), world.groups.clone());
        Ok(Dlq { name, depth, groups, may_be_sampled: true, ..Dlq::default() })
    }

    async fn dlq_of(&self, _group: &str) -> Result<String> {
        Ok(DLQ.into())
    }

    async fn scan(&self, dlq: &str, options: ScanOptions) -> Result<Box<dyn Scan>> {
        self.call(Call::Open).await?;
        let mut world = self.world();
        if world.broken_dlq == Some(dlq) {
            return Err(lost());
        }
        world.open_scans += 1;
        let name = dlq.to_lowercase();
        let letters = || world.dlq.iter().filter(|(_, letter)| letter.dlq == name);
        let visible = world.visible.filter(|_| !options.removing).unwrap_or(usize::MAX);
        let held =
            |(number, letter): &(u64, DeadLetter)| Held::new(letter.clone(), Receipt(*number));
        Ok(Box::new(MemoryScan {
            broker: self.clone(),
            unread: Mutex::new(letters().take(visible).map(held).collect()),
            sees_all: letters().count() <= visible && !world.is_held_elsewhere,
            added_before: world.added,
            info: ScanInfo {
                name: name.clone(),
                expected: Some(letters().count() as u64),
                removable: !world.is_log,
                removes_prefixes: false,
                hold_limit: world.hold_limit,
                hides_held_messages: false,
            },
            options,
        }))
    }

    async fn sink(&self, options: SinkOptions) -> Result<Box<dyn Sink>> {
        self.call(Call::Open).await?;
        Ok(Box::new(MemorySink { broker: self.clone(), options, is_mover: false }))
    }

    async fn load(&self, _target: &str) -> Result<Load> {
        self.call(Call::Count).await?;
        let world = self.world();
        let lag = world.count_lag;
        let unseen = world.delivered_at.iter().filter(|at| at.elapsed() < lag).count();
        let consumers = match world.dlq_readers {
            Readers::Nobody => Some(0),
            Readers::One => Some(1),
            Readers::Unknown => None,
            Readers::Error => return Err(lost()),
        };
        let backlog = Some((world.backlog() - unseen) as u64);
        Ok(Load { backlog, lag, consumers, ..Load::default() })
    }

    async fn watch(&self, _target: &str) -> Result<Box<dyn Watch>> {
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Watch for Memory {
    async fn mark(&mut self) -> Result<()> {
        self.call(Call::Count).await
    }

    async fn progress(&mut self) -> Result<Progress> {
        self.call(Call::Count).await?;
        Ok(match self.world().backlog() {
            0 => Progress::Finished,
            count => Progress::Unfinished(format!("{count} are in {WORK:?}")),
        })
    }
}

struct MemoryScan {
    broker: Memory,
    options: ScanOptions,
    info: ScanInfo,
    unread: Mutex<VecDeque<Held>>,
    sees_all: bool,
    added_before: u64,
}

#[async_trait]
impl Scan for MemoryScan {
    fn info(&self) -> ScanInfo {
        self.info.clone()
    }

    async fn next(&self) -> Result<Step> {
        self.broker.call(Call::Next).await?;
        let batch = Batch::cut_from(&mut self.unread.lock().unwrap(), self.options.batch_size);
        Ok(match (batch.letters.is_empty(), self.sees_all) {
            (false, _) => Step::Batch(batch),
            (true, true) => Step::End(Verdict::Complete),
            (true, false) => Step::End(Verdict::incomplete("the rest is out of sight", "")),
        })
    }

    async fn remove(&self, secured: Secured) -> Result<Vec<(Receipt, String)>> {
        assert!(self.options.removing && self.info.removable, "this scan may remove nothing");
        let fault = self.broker.enter(Call::Remove).await;
        if matches!(fault, None | Some(Fault::AnswerLost)) {
            self.broker.world().remove(secured.receipts());
        }
        match fault {
            None => Ok(Vec::new()),
            Some(Fault::Denied) => {
                Ok(secured.receipts().iter().map(|receipt| (*receipt, "denied".into())).collect())
            }
            Some(_) => Err(lost()),
        }
    }

    async fn arrivals(&self) -> Result<u64> {
        self.broker.call(Call::Count).await?;
        Ok(self.broker.world().added - self.added_before)
    }

    async fn mover(&self, options: SinkOptions) -> Result<Option<Box<dyn Sink>>> {
        let mover = MemorySink { broker: self.broker.clone(), options, is_mover: true };
        Ok(self.broker.world().has_mover.then(|| Box::new(mover) as _))
    }

    async fn close(&self) -> Result<()> {
        self.broker.world().open_scans -= 1;
        self.broker.call(Call::Close).await
    }
}

#[derive(Clone)]
struct MemorySink {
    broker: Memory,
    options: SinkOptions,
    is_mover: bool,
}

#[async_trait]
impl Sink for MemorySink {
    async fn prepare(&mut self, message: &Outgoing) -> Result<Prepared> {
        self.broker.call(Call::Prepare).await?;
        Ok(match self.options.to.as_ref().or(message.letter.group.as_ref()) {
            Some(target) if target.contains("://") => return Err(Error::usage("no such queue")),
            Some(target) => Prepared::Ready(target.as_str().into()),
            None if self.broker.world().takes_orphans => Prepared::Ready(WORK.into()),
            None => Prepared::Refused("its group is unknown".into()),
        })
    }

    async fn send(&mut self, batch: Vec<(Outgoing, Arc<str>)>) -> Pending {
        let (sink, count) = (self.clone(), batch.len());
        Box::pin(async move {
            let fault = sink.broker.enter(Call::Send).await;
            if matches!(fault, None | Some(Fault::AnswerLost)) {
                let mut world = sink.broker.world();
                batch.into_iter().for_each(|(message, _)| world.deliver(message, &sink));
            }
            let outcome = match fault {
                None => Outcome::Confirmed,
                Some(Fault::Error) => return BatchOutcome::stopped(count, lost()),
                Some(Fault::Denied) => Outcome::Rejected("denied".into()),
                Some(_) => Outcome::Unknown("there was no answer".into()),
            };
            BatchOutcome { outcomes: vec![outcome; count], stop: None }
        })
    }

    async fn close(&mut self, _finished: bool) -> Result<()> {
        self.broker.call(Call::Close).await
    }
}
