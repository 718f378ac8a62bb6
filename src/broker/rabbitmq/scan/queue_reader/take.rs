//! Taking one fetch of messages from the broker.

use super::{QueueReader, Taken};
use crate::broker::rabbitmq::convert::Read;
use crate::broker::rabbitmq::errors::Doing;
use crate::broker::rabbitmq::scan::fetch::{Delivered, Fetch, Sizer};
use crate::broker::rabbitmq::scan::holder::Holder;
use crate::broker::rabbitmq::scan::rounds::Seen;
use crate::broker::rabbitmq::scan::state::ReadCounts;
use crate::error::Result;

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
                Delivered::Amqp091(delivery) => match self.rounds.source.read(*delivery) {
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
                Delivered::Amqp10(tag, payload) => {
                    match self.rounds.see_amqp10(tag, payload, self.renewal.as_ref()).await {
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
                .give_up(Vec::new(), "a message on its last read cannot be renewed")
                .await;
        }
        self.remaining.classify(&read, false);
        self.remaining.add_copy(&read, true);
        (counts.taken, counts.copies) = (counts.taken + 1, counts.copies + 1);
        taken.replaced_excess.push(read.tag);
        Ok(())
    }
}
