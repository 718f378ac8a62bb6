//! Taking one fetch of messages from the broker, also when its connection ends midway.

use std::sync::atomic::Ordering;

use super::{QueueReader, Taken};
use crate::broker::rabbitmq::convert::Read;
use crate::broker::rabbitmq::errors::Doing;
use crate::broker::rabbitmq::scan::fetch::{Delivered, Fetch, Sizer};
use crate::broker::rabbitmq::scan::holder::{Holder, Protocol};
use crate::broker::rabbitmq::scan::protocol_check::CheckScope;
use crate::broker::rabbitmq::scan::rounds::Seen;
use crate::broker::rabbitmq::scan::state::ReadCounts;
use crate::error::{Error, Result};

/// How many connections a scan may open in order to get past messages that cannot be converted.
const MAX_ISOLATING_CONNECTIONS: usize = 400;

impl QueueReader {
    pub(super) async fn take(
        &mut self,
        holder: &Holder,
        size: usize,
        taken: &mut Taken,
        counts: &mut ReadCounts,
    ) -> Result<()> {
        let state = self.state.clone();
        let name = &state.queue.name;
        state.holders.start_fetch(holder);
        let mut fetch = Fetch::open(holder, &state.queue, size).await.doing("read", name)?;
        while let Some(delivered) = fetch.next().await.doing("read", name)? {
            let bytes = delivered.size();
            (taken.count, taken.bytes) = (taken.count + 1, taken.bytes + bytes);
            let is_excess = taken.weight > Sizer::TOO_MANY_BYTES;
            match delivered {
                Delivered::Amqp091(delivery) => match self.rounds.converter.read(*delivery) {
                    read if is_excess => self.drop_excess(holder, read, taken, counts).await?,
                    // During isolation the fetches are large, and few of their messages are kept.
                    read if self.rounds.isolation.is_some() => {
                        for seen in self.rounds.see_amqp091(vec![read], self.renewal.as_ref()) {
                            taken.push(seen);
                        }
                    }
                    read => {
                        taken.weight += read.letter.weight();
                        taken.unclassified.push(read);
                    }
                },
                Delivered::Amqp10(tag, wire) => {
                    match self.rounds.see_amqp10(tag, wire, self.renewal.as_ref()).await {
                        Seen::Whole(read) if is_excess => {
                            self.drop_excess(holder, read, taken, counts).await?
                        }
                        seen => taken.push(seen),
                    }
                }
            }
        }
        Ok(())
    }

    /// Lets go of a message that there is no memory for, so that a smaller fetch takes it again.
    async fn drop_excess(
        &mut self,
        holder: &Holder,
        read: Read,
        taken: &mut Taken,
        counts: &mut ReadCounts,
    ) -> Result<()> {
        let Some(renewal) = self.renewal.as_mut().filter(|it| it.is_last_read(read.returns)) else {
            taken.excess.push(read.tag);
            return Ok(());
        };
        // It could not be handed back, so it is renewed at once, and the scan waits for its copy.
        if renewal.copy(holder, &[(&read, renewal.mark(true))]).await? != [true] {
            return renewal
                .rescue_at_risk(Vec::new(), "a message on its last read cannot be renewed")
                .await;
        }
        self.remaining.count_delivery(&read, false);
        self.remaining.add_copy(&read, true);
        (counts.taken, counts.copies) = (counts.taken + 1, counts.copies + 1);
        taken.replaced_excess.push(read.tag);
        Ok(())
    }

    /// The broker deletes a message on its last read when the connection that holds it ends.
    pub(super) async fn rescue_last_reads(&mut self, taken: Taken) -> Result<()> {
        let Some(renewal) = &mut self.renewal else { return Ok(()) };
        let seen = taken.seen.into_iter().filter_map(|seen| match seen {
            Seen::Whole(read) | Seen::Unproven(read) => Some(read),
            Seen::ToRetake(_) => None,
        });
        let last = seen.chain(taken.unclassified).filter(|read| renewal.is_last_read(read.returns));
        let letters: Vec<_> = last.map(|read| read.letter).collect();
        if letters.is_empty() {
            return Ok(());
        }
        renewal
            .rescue_at_risk(letters, "the connection ended while a message was on its last read")
            .await
    }

    /// Goes on after the broker has ended a connection over a message that it could not convert.
    pub(super) async fn recover(
        &mut self,
        protocol: Protocol,
        size: usize,
        counts: &mut ReadCounts,
    ) -> Result<()> {
        let state = self.state.clone();
        for holder in state.holders.still_open().iter().filter(|holder| holder.has_crashed()) {
            let given = holder.end();
            let count = given.len() as u64;
            given.into_iter().for_each(|digest| self.remaining.given.add(digest));
            counts.taken = counts.taken.saturating_sub(count);
            _ = state.kept.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |kept| {
                Some(kept.saturating_sub(count))
            });
        }
        tracing::debug!(?protocol, size, "the broker could not convert a message");
        // Half of a delivery limit is kept for reads that we cannot follow with a renewal.
        let spare_reads = self
            .renewal
            .as_ref()
            .map_or(MAX_ISOLATING_CONNECTIONS, |it| it.limit.div_ceil(2) as usize);
        let may_go_on = self.rounds.note_crash(size).is_some_and(|crashes| crashes < spare_reads)
            && state.holders.still_open().len()
                < MAX_ISOLATING_CONNECTIONS + state.holders.channels_wanted();
        if !may_go_on || self.rounds.scope == CheckScope::Never {
            let why = "the broker drops the connection over a message that it cannot convert";
            if let Some(renewal) = &mut self.renewal {
                renewal.rescue_at_risk(Vec::new(), why).await?;
            }
            self.rounds.start_over().await?;
            let error = Error::failed(format!("cannot read {:?}: {why}", state.queue.name));
            return Err(match self.rounds.scope {
                CheckScope::Never if state.queue.auto_delete => {
                    error.hint("consume its AMQP 1.0 messages with a 1.0 client")
                }
                CheckScope::Never => {
                    error.hint("it was published over AMQP 1.0: leave out --published-in")
                }
                _ => error.hint("take the messages in parts, with `export --remove --limit N`"),
            });
        }
        state.may_be_held_elsewhere(!state.contended).await?;
        self.rounds.recover_from(protocol).await?;
        let to_come = state.count().await?.ready + self.rounds.unsure();
        self.remaining.left = to_come.saturating_sub(self.remaining.owed + self.remaining.spare);
        Ok(())
    }
}
