//! The order of a scan's work: which protocol takes the next fetch, and what each delivery is.
//!
//! [`protocol_check`](super::protocol_check) says why there are rounds. A quorum queue puts a
//! message that is handed back behind all that were handed back before. So a round on one goes on
//! until it has taken all of those, and only then are the vetted messages the next to come.

use std::sync::Arc;

use bytes::Bytes;

use super::holder::{Holder, Protocol};
use super::isolation::{Isolation, MOST_AT_ONCE};
use super::protocol_check::{CheckScope, Vetted, hints_at_amqp10, is_only_amqp091};
use super::remaining::Remaining;
use super::renewal::Renewal;
use super::state::ScanState;
use super::wear::{Wear, WearGauge};
use crate::broker::rabbitmq::amqp10::{Message, is_native, to_letter};
use crate::broker::rabbitmq::convert::{Converter, Read};
use crate::broker::rabbitmq::topology::queue::QueueType;
use crate::error::Result;

/// A classic queue offers a returned message again at once, so isolation works through this many
/// messages at a time.
const CLASSIC_ISOLATION_STEP: u64 = 10_000;

/// What one view of a message shows.
pub enum Seen {
    Whole(Read),
    /// The other protocol may show more, so it must be handed back and taken again.
    ToRetake(u64),
    /// The other protocol may show more, but handing the message back would delete it.
    Unproven(Read),
}

pub struct Rounds {
    state: Arc<ScanState>,
    pub converter: Converter,
    gauge: WearGauge,
    pub scope: CheckScope,
    /// The caller wants only the first few messages.
    wants_few: bool,
    /// Messages that this round holds in order to hand them back, in the order in which they came.
    unsure: Vec<(Arc<Holder>, Vec<u64>)>,
    pub vetted: Vetted,
    /// The most messages that this round may still take. It is `None` between rounds.
    allowance: Option<u64>,
    /// The wear of the last message that came over AMQP 1.0.
    last_wear: Wear,
    /// Vetted messages did not come first once, so rounds now take all that is ready.
    takes_all: bool,
    /// A message has come over 0-9-1 that was not vetted.
    has_met_unvetted: bool,
    /// AMQP 1.0 has crashed, so the next round must set aside what crashes it.
    must_isolate: bool,
    pub isolation: Option<Isolation>,
    /// The most crashes that any one message can have been in, before this round.
    crashes: usize,
}

impl Rounds {
    pub fn new(state: Arc<ScanState>, scope: CheckScope, wants_few: bool) -> Self {
        Self {
            converter: state.converter(),
            gauge: WearGauge::new(state.cluster.clone()),
            state,
            scope,
            wants_few,
            unsure: Vec::new(),
            vetted: Vetted::default(),
            allowance: None,
            last_wear: Wear::None,
            takes_all: false,
            has_met_unvetted: false,
            must_isolate: false,
            isolation: None,
            crashes: 0,
        }
    }

    pub fn unsure(&self) -> u64 {
        self.unsure.iter().map(|(_, tags)| tags.len() as u64).sum()
    }

    /// Returns whether messages have been taken that the scan must take again.
    pub fn is_under_way(&self) -> bool {
        self.allowance.is_some() || self.vetted.len() > 0
    }

    fn is_quorum(&self) -> bool {
        self.state.queue.kind == QueueType::Quorum
    }

    /// Returns the protocol of the next fetch, and the most messages that it may take.
    pub async fn next_fetch(&mut self, remaining: &Remaining) -> Result<(Protocol, u64)> {
        if self.allowance.is_none() {
            if self.vetted.len() > 0 {
                return Ok((Protocol::Amqp091, self.vetted.len() as u64));
            }
            if self.scope == CheckScope::Sample(0) {
                self.scope = CheckScope::Suspended;
            }
            // Owed copies lie behind whatever has arrived meanwhile.
            let ready = match remaining.left {
                0 => self.state.count().await?.ready,
                left => left,
            };
            if !self.scope.is_checking() {
                return Ok((Protocol::Amqp091, ready));
            }
            // Our own copies need no check, unless they have turned out to be in another order.
            let ready = match remaining.next_copies(ready).filter(|_| !self.has_met_unvetted) {
                Some((Protocol::Amqp091, count)) => return Ok((Protocol::Amqp091, count)),
                Some((Protocol::Amqp10, count)) => count,
                None => ready,
            };
            self.allowance = Some(ready);
            if self.must_isolate {
                let most = if self.is_quorum() { MOST_AT_ONCE } else { CLASSIC_ISOLATION_STEP };
                self.isolation = Some(Isolation::new(ready.min(most), self.is_quorum()));
            }
        }
        let allowance = self.allowance.unwrap_or(0);
        Ok(match (self.isolation.as_ref().and_then(Isolation::next_fetch), self.scope) {
            (Some(fetch), _) => fetch,
            (None, CheckScope::Sample(left @ 1..)) => (Protocol::Amqp10, allowance.min(left)),
            (None, _) => (Protocol::Amqp10, allowance),
        })
    }

    pub async fn see_amqp10(&mut self, tag: u64, wire: Bytes, renewal: Option<&Renewal>) -> Seen {
        let message = Message::parse(&wire);
        if self.is_quorum() {
            self.last_wear = self.gauge.measure(&message).await;
        }
        let returns = renewal.map_or(0, |renewal| self.last_wear.returns(renewal.limit));
        let is_native = is_native(&message);
        if !is_native && !renewal.is_some_and(|renewal| renewal.is_last_read(returns)) {
            // Isolation only sets aside what crashes AMQP 1.0. The round after it vets the rest.
            if self.isolation.is_none() {
                self.vetted.add(&message, &wire, renewal.is_some());
                self.vetted.worn +=
                    u64::from(renewal.is_some_and(|it| returns + 1 >= it.worn_from));
            }
            return Seen::ToRetake(tag);
        }
        let read = self.converter.read_content(tag, to_letter(&message, &wire));
        let read = Read { returns, amqp10: Some(wire.clone()), ..read };
        self.scope = CheckScope::All;
        if is_native { Seen::Whole(read) } else { Seen::Unproven(read) }
    }

    /// Takes a whole fetch, since a sign of AMQP 1.0 in one message puts its neighbours in doubt.
    pub fn see_amqp091(&mut self, reads: Vec<Read>, renewal: Option<&Renewal>) -> Vec<Seen> {
        if self.scope == CheckScope::Suspended && reads.iter().any(hints_at_amqp10) {
            self.scope = CheckScope::All;
        }
        let see = |mut read: Read| {
            let is_our_copy = renewal.is_some_and(|renewal| renewal.scan == read.mark.scan);
            let will_be_renewed =
                renewal.is_some_and(|it| it.is_worn(&read) || self.vetted.worn > 0);
            let is_whole = !self.scope.is_checking()
                || self.vetted.take(&mut read, &self.converter, will_be_renewed && !is_our_copy)
                || (is_our_copy && !read.mark.is_amqp10)
                || is_only_amqp091(&read.letter);
            match renewal {
                _ if is_whole => Seen::Whole(read),
                Some(renewal) if renewal.is_last_read(read.returns) => Seen::Unproven(read),
                _ => Seen::ToRetake(read.tag),
            }
        };
        reads.into_iter().map(see).collect()
    }

    /// Follows a fetch that took `taken` messages. The scan will take again those in `again`.
    pub async fn end_fetch(
        &mut self,
        holder: Arc<Holder>,
        again: Vec<u64>,
        taken: u64,
        is_drained: bool,
    ) -> Result<()> {
        let has_unvetted = !again.is_empty();
        if has_unvetted {
            self.unsure.push((holder, again));
        }
        let Some(allowance) = &mut self.allowance else {
            // What was vetted has expired, has gone to another consumer, or has been overtaken.
            if has_unvetted || is_drained {
                self.has_met_unvetted = true;
                self.takes_all |= self.vetted.len() > 0 && self.is_quorum();
                return self.start_over().await;
            }
            if self.vetted.len() == 0 {
                self.vetted = Vetted::default();
            }
            return Ok(());
        };
        *allowance = if is_drained { 0 } else { allowance.saturating_sub(taken) };
        let has_taken_all = *allowance == 0;
        if let CheckScope::Sample(left) = &mut self.scope {
            *left = left.saturating_sub(taken);
        }
        if let Some(isolation) = &mut self.isolation {
            isolation.fetch_passed(taken);
            if has_taken_all || isolation.next_fetch().is_none() {
                (self.must_isolate, self.takes_all) = (false, self.is_quorum());
                self.end_round().await?;
            }
        } else if has_taken_all || self.would_come_next() {
            self.end_round().await?;
        } else if self.wants_few && self.vetted.worn == 0 {
            self.give_up_sampling().await?;
        }
        Ok(())
    }

    /// Returns whether the messages of this round would be the next to come if they were handed
    /// back now. For a sample a good guess will do, since a wrong one costs only their order.
    fn would_come_next(&self) -> bool {
        let is_sample = matches!(self.scope, CheckScope::Sample(_));
        let is_past_the_returned = match self.last_wear {
            Wear::None => true,
            Wear::Inherited(_) => is_sample,
            Wear::Returns(_) => false,
        };
        self.unsure.is_empty() || (is_past_the_returned && !self.takes_all)
    }

    /// Goes on without the check, if it was only a sample. Returns whether it was.
    pub async fn give_up_sampling(&mut self) -> Result<bool> {
        let is_sample = matches!(self.scope, CheckScope::Sample(_));
        if is_sample {
            self.scope = CheckScope::Suspended;
            self.start_over().await?;
        }
        Ok(is_sample)
    }

    /// Hands back what this round holds, and forgets that it was vetted.
    pub async fn start_over(&mut self) -> Result<()> {
        self.vetted = Vetted::default();
        self.end_round().await
    }

    async fn end_round(&mut self) -> Result<()> {
        let (holders, is_single) =
            (&self.state.holders, self.state.queue.has_single_active_consumer());
        let isolation = self.isolation.take();
        self.crashes += isolation.as_ref().map_or(0, |isolation| isolation.most_crashes);
        self.allowance = None;
        for (holder, tags) in std::mem::take(&mut self.unsure) {
            // A 1.0 link stays the single active consumer for as long as it is open.
            let must_go =
                isolation.is_some() || (is_single && holder.protocol() == Protocol::Amqp10);
            if must_go && holder.holding() == tags.len() {
                holders.close_some(vec![holder]).await?;
            } else if !holder.is_ended() {
                holders.hand_back_some(&holder, tags).await?;
            }
        }
        Ok(())
    }

    /// Notes a fetch of `size` that the broker ended over a message that it could not convert.
    /// Returns the most crashes that any one message can have been in, or `None` if one crashes
    /// both protocols.
    pub fn note_crash(&mut self, size: usize) -> Option<usize> {
        self.unsure.retain(|(holder, _)| !holder.is_ended());
        let Some(isolation) = &mut self.isolation else {
            self.crashes += 1;
            return Some(self.crashes);
        };
        isolation.fetch_crashed(size as u64);
        (!isolation.has_failed()).then_some(self.crashes + isolation.most_crashes)
    }

    /// Decides how to go on after that crash.
    pub async fn recover_from(&mut self, protocol: Protocol) -> Result<()> {
        match protocol {
            _ if self.isolation.is_some() => return Ok(()),
            // Only a 0-9-1 message can do that, which is no sign of 1.0 ones.
            Protocol::Amqp10 if self.give_up_sampling().await? => return Ok(()),
            Protocol::Amqp10 => self.must_isolate = true,
            Protocol::Amqp091 => (self.scope, self.takes_all) = (CheckScope::All, self.is_quorum()),
        }
        self.has_met_unvetted |= protocol == Protocol::Amqp091;
        self.start_over().await
    }
}
