//! The task that reads a classic or quorum queue ahead of the scan's caller, window by window.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;

use super::convert::{Read, Source};
use super::errors::Doing;
use super::headroom::Headroom;
use super::lanes::Lane;
use super::origin::Origins;
use super::renewal::Renewal;
use super::scan::{Pump, Reading, Tally};
use super::window::{Sizer, Window};
use crate::broker::{Batch, Held, ScanOptions, Step, Verdict};
use crate::error::{Error, Result};
use crate::model::Value;

/// How often a scan reads on because something may have overtaken what it came for.
const MAX_EXTENSIONS: u32 = 3;
/// Small windows leave the broker less garbage to collect, which pays where a round trip is short.
const NEAR: Duration = Duration::from_millis(3);
const NEAR_WINDOW: usize = 500;

pub struct Reader {
    reading: Arc<Reading>,
    source: Source,
    origins: Origins,
    options: ScanOptions,
    renewal: Option<Renewal>,
    headroom: Headroom,
    sizer: Sizer,
    windows: u64,
    /// Messages and their bodies' bytes so far.
    seen: (u64, u64),
    /// How many of the messages that were there at the start are still to come.
    left: u64,
    /// Copies at the tail that stand in for messages the caller has not had.
    owed: u64,
    /// Copies at the tail of messages that it has had.
    spare: u64,
    /// Counting to the first length may not have reached every message that was there.
    doubtful: bool,
    /// The last window got nothing.
    dry: bool,
    extensions: u32,
}

/// What a delivery is to this scan.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Original,
    OwedCopy,
    SpareCopy,
    Arrival,
}

impl Role {
    fn is_wanted(self) -> bool {
        matches!(self, Self::Original | Self::OwedCopy)
    }
}

#[async_trait]
impl Pump for Reader {
    async fn step(&mut self) -> Result<Step> {
        if (self.dry || self.left + self.owed == 0)
            && let Some(verdict) = self.conclude().await?
        {
            return Ok(Step::End(verdict));
        }
        if let Some(verdict) = self.reason_to_stop().await {
            return Ok(Step::End(verdict));
        }
        let letters = self.read_window().await?;
        Ok(self.taken_back().map_or(Step::Batch(Batch { letters, damaged: Vec::new() }), Step::End))
    }

    async fn close(&mut self) {
        if let Some(renewal) = &self.renewal {
            renewal.close().await;
        }
    }
}

impl Reader {
    pub fn new(reading: Arc<Reading>, options: ScanOptions, renewal: Option<Renewal>) -> Self {
        let cluster = &reading.cluster;
        Self {
            source: cluster.source(&reading.queue),
            origins: Origins::new(cluster.clone()),
            headroom: Headroom::new(reading.queue.kind, cluster.options.max_held),
            left: reading.initial,
            doubtful: reading.contended,
            sizer: Sizer::new(reading.lanes.acknowledging),
            reading,
            options,
            renewal,
            windows: 0,
            seen: (0, 0),
            owed: 0,
            spare: 0,
            dry: false,
            extensions: 0,
        }
    }

    /// The verdict, unless there is more to read after all.
    async fn conclude(&mut self) -> Result<Option<Verdict>> {
        let reading = &self.reading;
        let shared = reading.has_other_holders(!reading.contended).await?;
        let unread = match self.doubtful || self.dry {
            true => reading.count().await?.ready.saturating_sub(self.spare),
            false => 0,
        };
        if unread > 0 && self.extensions < MAX_EXTENSIONS && !(shared && self.dry) {
            self.extensions += 1;
            (self.left, self.dry) = (unread.saturating_sub(self.owed), false);
            return Ok(None);
        }
        let name = &reading.queue.name;
        Ok(Some(if shared || (unread > 0 && self.dry) {
            Verdict::incomplete(
                format!("another consumer is attached to {name:?} and may hold messages"),
                "stop it or let it finish, then run the same command again",
            )
        } else if unread > 0 {
            Verdict::incomplete(
                format!("new messages keep reaching {name:?} and may have overtaken older ones"),
                "run the same command again",
            )
        } else {
            Verdict::Complete
        }))
    }

    async fn reason_to_stop(&mut self) -> Option<Verdict> {
        let kept = self.reading.kept.load(Ordering::Relaxed);
        let mean_bytes = self.seen.1 / self.seen.0.max(1);
        self.taken_back().or(self.headroom.check(&self.reading.cluster, kept, mean_bytes).await)
    }

    fn taken_back(&self) -> Option<Verdict> {
        self.reading.lanes.lost_any().then(|| {
            Verdict::incomplete(
                "the broker took back the messages that this run held, as it does after its \
                 consumer timeout or when the connection ends",
                "run the same command again; if it is slow, select less or work from an export",
            )
        })
    }

    async fn window_size(&self) -> Result<usize> {
        // A scan that keeps most of what it reads is searching, and hoards nothing by reading on.
        let kept = self.reading.kept.load(Ordering::Relaxed) as usize;
        let near = self.reading.round_trip < NEAR;
        let least = (self.options.read_ahead / 2).min(if near { NEAR_WINDOW } else { usize::MAX });
        let size = self.sizer.size().min(least.max(kept).max(1));
        // Owed copies lie behind whatever has arrived meanwhile.
        let available = if self.left > 0 { self.left } else { self.reading.count().await?.ready };
        Ok(size.min(available.max(1) as usize))
    }

    async fn read_window(&mut self) -> Result<Vec<Held>> {
        let reading = self.reading.clone();
        let mut tally = reading.tally.lock().await;
        let size = self.window_size().await?;
        self.windows += 1;
        let lane = reading.lanes.vacant(self.windows).await?;
        let more = self.left > size as u64;
        let (letters, _) = tokio::join!(self.fill(&lane, size, &mut tally), async {
            // A failure here comes up again when the lane is needed.
            if more { reading.lanes.prepare_after(&lane).await } else { Ok(()) }
        });
        letters
    }

    async fn fill(
        &mut self,
        lane: &Arc<Lane>,
        size: usize,
        tally: &mut Tally,
    ) -> Result<Vec<Held>> {
        let reading = self.reading.clone();
        let name = &reading.queue.name;
        let by_get = reading.queue.auto_delete;
        let mut window = Window::open(lane, name, size, by_get).await.doing("read", name)?;
        let (mut reads, mut bytes) = (Vec::with_capacity(size), 0);
        while let Some(delivery) = window.next().await.doing("read", name)? {
            let read = self.source.read(delivery);
            bytes += read.letter.weight();
            reads.push(read);
            if bytes > Sizer::TOO_MANY_BYTES && reads.len() < size {
                self.sizer.back_off(size);
                return self.give_back(lane, window, reads, tally).await.map(|()| Vec::new());
            }
        }
        self.sizer.learn(reads.len(), bytes);
        self.dry = reads.is_empty();
        let roles: Vec<Role> = reads.iter().map(|read| self.account(read, tally)).collect();
        // Only the copy can be removed later, so a removing scan waits for that to come round.
        let defer = self.options.removing;
        let (renewed, failure) =
            self.renew(reads.iter().zip(roles.iter().copied()), defer, tally).await;
        self.retire(lane, renewed.clone(), failure).await?;
        let mut letters = Vec::with_capacity(reads.len());
        for (mut read, role) in reads.into_iter().zip(roles) {
            let replaced = renewed.binary_search(&read.tag).is_ok();
            if role.is_wanted() && !(replaced && defer) {
                self.origins.explain(&mut read.letter).await;
                letters.push(Held {
                    letter: read.letter,
                    receipt: lane.receipt(read.tag),
                    aliases: Vec::new(),
                });
            } else if !replaced {
                reading.kept.fetch_add(1, Ordering::Relaxed);
            }
        }
        Ok(letters)
    }

    /// Drops a window whose messages turned out too large to have in memory together. Worn ones
    /// cannot be handed back, so the rest of the window is still searched for those.
    async fn give_back(
        &mut self,
        lane: &Arc<Lane>,
        mut window: Window<'_>,
        mut reads: Vec<Read>,
        tally: &mut Tally,
    ) -> Result<()> {
        let reading = self.reading.clone();
        let (mut renewed, mut failure) = (Vec::new(), None);
        while self.renewal.is_some() && !reads.is_empty() {
            reads.retain(|read| self.is_worn(read));
            let roles: Vec<Role> = reads.iter().map(|read| self.account(read, tally)).collect();
            let (tags, failed) = self.renew(reads.iter().zip(roles), true, tally).await;
            renewed.extend(tags);
            failure = failure.or(failed);
            let next = window.next().await.doing("read", &reading.queue.name)?;
            reads = Vec::from_iter(next.map(|delivery| self.source.read(delivery)));
        }
        drop((reads, window));
        self.retire(lane, renewed, failure).await?;
        reading.lanes.hand_back(vec![lane.clone()]).await
    }

    fn account(&mut self, read: &Read, tally: &mut Tally) -> Role {
        tally.taken += 1;
        self.seen = (self.seen.0 + 1, self.seen.1 + read.letter.body.len() as u64);
        let priority = read.letter.native.get("priority").and_then(Value::as_i64);
        self.doubtful |= self.reading.sorts_by_priority && priority > Some(0);
        let ours = self.renewal.as_ref().is_some_and(|renewal| renewal.scan == read.parked.scan);
        let (role, counter) = match (ours, read.parked.owed) {
            (true, true) => (Role::OwedCopy, &mut self.owed),
            (true, false) => (Role::SpareCopy, &mut self.spare),
            (false, _) if self.left > 0 => (Role::Original, &mut self.left),
            (false, _) => return Role::Arrival,
        };
        *counter = counter.saturating_sub(1);
        role
    }

    fn is_worn(&self, read: &Read) -> bool {
        self.renewal.as_ref().is_some_and(|renewal| renewal.is_worn(read))
    }

    /// Copies the worn ones to the tail. With `defer`, the caller gets the copy of a wanted one.
    async fn renew(
        &mut self,
        reads: impl Iterator<Item = (&Read, Role)>,
        defer: bool,
        tally: &mut Tally,
    ) -> (Vec<u64>, Option<Error>) {
        let worn = reads.filter(|(read, _)| self.is_worn(read));
        let worn: Vec<_> = worn.map(|(read, role)| (read, defer && role.is_wanted())).collect();
        let Some(renewal) = self.renewal.as_mut().filter(|_| !worn.is_empty()) else {
            return (Vec::new(), None);
        };
        let owed = worn.iter().filter(|(_, owed)| *owed).count() as u64;
        self.owed += owed;
        self.spare += worn.len() as u64 - owed;
        tally.copies += worn.len() as u64;
        renewal.copy(&worn).await
    }

    /// Removes the originals of confirmed copies, also when other copies failed.
    async fn retire(&self, lane: &Lane, renewed: Vec<u64>, failure: Option<Error>) -> Result<()> {
        if !renewed.is_empty() {
            lane.remove(renewed).await.doing("renew messages in", &self.reading.queue.name)?;
        }
        failure.map_or(Ok(()), Err)
    }
}
