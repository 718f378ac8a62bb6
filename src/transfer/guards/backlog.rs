//! `--max-backlog`: waiting while a target is behind.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::broker::Broker;
use crate::error::{Error, Result};
use crate::transfer::context::Observer;

const POLL: Duration = Duration::from_millis(100);

pub struct Backlog {
    most: u64,
    /// The run stops if a backlog has not shrunk for this long.
    timeout: Duration,
    /// Each target can take this many messages before it must be asked again.
    room: RefCell<HashMap<Arc<str>, u64>>,
    /// These messages are on their way, and so perhaps not yet in the broker's count.
    unsettled: Cell<u64>,
}

impl Backlog {
    pub fn new(most: u64, timeout: Duration) -> Self {
        Self { most, timeout, room: RefCell::default(), unsettled: Cell::new(0) }
    }

    /// Gives the most messages to send at once. Waiting for more room would starve the consumers.
    pub fn step(&self) -> usize {
        (self.most / 4).max(1).try_into().unwrap_or(usize::MAX)
    }

    pub fn settled(&self) {
        self.unsettled.set(self.unsettled.get() - 1);
    }

    /// Waits until there is room for one more message at each of `targets`, or until `give_up_at`.
    pub async fn reserve(
        &self,
        targets: &[Arc<str>],
        broker: &dyn Broker,
        give_up_at: Option<Instant>,
        observer: &dyn Observer,
    ) -> Result<()> {
        let mut needs: HashMap<&Arc<str>, u64> = HashMap::new();
        targets.iter().for_each(|target| *needs.entry(target).or_default() += 1);
        for (target, need) in needs {
            let mut room = self.room.borrow().get(target).copied().unwrap_or(0);
            if room < need {
                room = self.wait_for_room(target, need, broker, give_up_at, observer).await?;
            }
            self.room.borrow_mut().insert(target.clone(), room - need);
        }
        self.unsettled.set(self.unsettled.get() + targets.len() as u64);
        Ok(())
    }

    async fn wait_for_room(
        &self,
        target: &str,
        need: u64,
        broker: &dyn Broker,
        give_up_at: Option<Instant>,
        observer: &dyn Observer,
    ) -> Result<u64> {
        let (mut previous, mut shrank_at) = (u64::MAX, Instant::now());
        loop {
            let unsettled = self.unsettled.get();
            let load = broker.load(target).await?;
            let backlog = load.backlog.ok_or_else(|| {
                Error::refused(format!(
                    "cannot hold {target:?} to --max-backlog: its backlog is not known"
                ))
                .hint("use --rate instead")
            })?;
            let room = self.most.saturating_sub(backlog + unsettled);
            if room >= need {
                observer.status("");
                return Ok(room);
            }
            let now = Instant::now();
            if backlog < std::mem::replace(&mut previous, backlog) {
                shrank_at = now;
            }
            if now - shrank_at > self.timeout || give_up_at.is_some_and(|limit| now > limit) {
                let consumers = load.consumers.map(|count| format!(", consumers: {count}"));
                return Err(Error::refused(format!(
                    "stopped: {target:?} is not catching up (backlog: {backlog}{})",
                    consumers.unwrap_or_default()
                ))
                .hint("let the consumers catch up, then run the same command again"));
            }
            observer.status(&format!("waiting for {target:?}, which has a backlog of {backlog}"));
            sleep(if unsettled > 0 { POLL / 10 } else { POLL }).await;
        }
    }
}
