//! What the reader does when a connection ends in the middle of a fetch.

use std::sync::atomic::Ordering;

use super::{QueueReader, Taken};
use crate::broker::rabbitmq::scan::holder::Protocol;
use crate::broker::rabbitmq::scan::protocol_check::Scope;
use crate::broker::rabbitmq::scan::rounds::Seen;
use crate::broker::rabbitmq::scan::state::ReadCounts;
use crate::error::{Error, Result};

/// How many connections a scan may open in order to get past messages that cannot be converted.
const MAX_ISOLATING_CONNECTIONS: usize = 400;

impl QueueReader {
    /// The broker deletes a message on its last read when the connection that holds it ends.
    pub(super) async fn rescue_last_reads(&mut self, taken: Taken) -> Result<()> {
        let Some(renewal) = &mut self.renewal else { return Ok(()) };
        let seen = taken.seen.into_iter().filter_map(|seen| match seen {
            Seen::Whole(read) | Seen::Unproven(read) => Some(read),
            Seen::Unsure(_) => None,
        });
        let last = seen.chain(taken.unclassified).filter(|read| renewal.is_last_read(read.returns));
        let letters: Vec<_> = last.map(|read| read.letter).collect();
        if letters.is_empty() {
            return Ok(());
        }
        renewal.give_up(letters, "the connection ended while a message was on its last read").await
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
        if !may_go_on || self.rounds.scope == Scope::Never {
            let why = "the broker drops the connection over a message that it cannot convert";
            if let Some(renewal) = &mut self.renewal {
                renewal.give_up(Vec::new(), why).await?;
            }
            self.rounds.start_over().await?;
            let error = Error::failed(format!("cannot read {:?}: {why}", state.queue.name));
            return Err(match self.rounds.scope {
                Scope::Never if state.queue.auto_delete => {
                    error.hint("consume its AMQP 1.0 messages with a 1.0 client")
                }
                Scope::Never => {
                    error.hint("it was published over AMQP 1.0: leave out --published-in")
                }
                _ => error.hint("take the messages in parts, with `export --remove --limit N`"),
            });
        }
        state.has_other_consumers(!state.contended).await?;
        self.rounds.recover_from(protocol).await?;
        let to_come = state.count().await?.ready + self.rounds.unsure();
        self.remaining.left = to_come.saturating_sub(self.remaining.owed + self.remaining.spare);
        Ok(())
    }
}
