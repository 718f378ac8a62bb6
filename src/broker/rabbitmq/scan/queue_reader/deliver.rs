//! Deciding what becomes of each message of a fetch: it is renewed, taken again, or handed out.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{QueueReader, Taken};
use crate::broker::Held;
use crate::broker::rabbitmq::convert::Read;
use crate::broker::rabbitmq::errors::Doing;
use crate::broker::rabbitmq::scan::holder::{Holder, Protocol};
use crate::broker::rabbitmq::scan::remaining::Role;
use crate::broker::rabbitmq::scan::rounds::Seen;
use crate::broker::rabbitmq::scan::state::{ReadCounts, ScanState};
use crate::broker::rabbitmq::topology::queue::QueueType;
use crate::error::Result;
use crate::model::Value;

impl QueueReader {
    /// Renews what is worn, hands back what must be taken again, and returns what the caller gets.
    pub(super) async fn triage(
        &mut self,
        holder: Arc<Holder>,
        size: usize,
        taken: Taken,
        counts: &mut ReadCounts,
    ) -> Result<Vec<Held>> {
        let Taken { count, bytes, mut seen, unclassified, excess, replaced_excess, .. } = taken;
        let was_vetted = holder.protocol() == Protocol::Amqp091 && self.rounds.vetted.len() > 0;
        let was_under_way = self.rounds.is_under_way();
        self.count_and_bytes =
            (self.count_and_bytes.0 + count as u64, self.count_and_bytes.1 + bytes as u64);
        match () {
            () if !excess.is_empty() || !replaced_excess.is_empty() => {
                self.sizer.back_off(size, bytes / count)
            }
            () if !was_vetted => self.sizer.learn(count, bytes + count * 1024),
            () => {}
        }
        if !replaced_excess.is_empty() {
            holder
                .remove(replaced_excess)
                .await
                .doing("renew messages in", &self.state.queue.name)?;
        }
        seen.extend(self.rounds.see_amqp091(unclassified, self.renewal.as_ref()));
        let (mut reads, mut again, mut unproven) =
            (Vec::with_capacity(seen.len()), Vec::new(), Vec::new());
        for seen in seen {
            match seen {
                Seen::ToRetake(tag) => again.push(tag),
                Seen::Whole(read) => reads.push(read),
                Seen::Unproven(read) => {
                    unproven.push(read.letter.clone());
                    reads.push(read);
                }
            }
        }
        if let Some(renewal) = self.renewal.as_mut().filter(|_| !unproven.is_empty()) {
            let why = "a message was on its last read, so it was renewed as one protocol shows it; \
                       if it was published in the other, it may have lost table headers or AMQP 1.0 fields";
            renewal.rescue_at_risk(unproven, why).await?;
        }
        let is_setback = reads.is_empty() && (was_vetted || !was_under_way);
        self.setbacks = if reads.is_empty() { self.setbacks + u32::from(is_setback) } else { 0 };
        let letters = self.replace_worn_and_deliver(&holder, reads, was_vetted, counts).await?;

        // Over AMQP 1.0 a short fetch is the broker's word that no more is ready.
        let is_drained = count == 0 || (count < size && holder.protocol() == Protocol::Amqp10);
        self.came_up_empty = count == 0 && !was_vetted && self.rounds.unsure() == 0;
        let has_excess = !excess.is_empty();
        again.extend(excess);
        self.rounds.end_fetch(holder, again, count as u64, is_drained).await?;
        if has_excess {
            self.rounds.start_over().await?;
        }
        Ok(letters)
    }

    async fn replace_worn_and_deliver(
        &mut self,
        holder: &Holder,
        reads: Vec<Read>,
        was_vetted: bool,
        counts: &mut ReadCounts,
    ) -> Result<Vec<Held>> {
        let scan = self.renewal.as_ref().map(|renewal| renewal.scan);
        let roles: Vec<Role> = reads.iter().map(|read| self.count_delivery(read, scan)).collect();
        counts.taken += reads.len() as u64;
        // Vetted messages that are worn must not wait for a slow caller, so all before them are
        // renewed too. A renewed message is then handed out when its copy is read, not now. A scan
        // that removes does the same, since renewal has already removed the original.
        let is_hurried = was_vetted && self.rounds.vetted.worn > 0;
        let defers = self.options.removing || is_hurried;
        let mut replaced = vec![false; reads.len()];
        if let Some(renewal) = &mut self.renewal {
            let worn = reads.iter().filter(|read| was_vetted && renewal.is_worn(read)).count();
            self.rounds.vetted.worn = self.rounds.vetted.worn.saturating_sub(worn as u64);
            let is_due = |at: &usize| {
                let (read, is_wanted) = (&reads[*at], roles[*at] == Role::Wanted);
                read.mark.scan != renewal.scan
                    && (renewal.is_worn(read) || (is_hurried && is_wanted))
            };
            let due: Vec<usize> = (0..reads.len()).filter(is_due).collect();
            let mark = |at: usize| renewal.mark(defers && roles[at] == Role::Wanted);
            let copies: Vec<_> = due.iter().map(|at| (&reads[*at], mark(*at))).collect();
            let outcomes = renewal.replace(holder, &copies).await?;
            for ((at, (read, mark)), _) in due.iter().zip(copies).zip(outcomes).filter(|it| it.1) {
                replaced[*at] = true;
                counts.copies += 1;
                self.remaining.add_copy(read, mark.owed);
            }
        }
        let mut letters = Vec::with_capacity(reads.len());
        for ((read, role), replaced) in reads.into_iter().zip(roles).zip(replaced) {
            if role == Role::Wanted && !(replaced && defers) {
                letters.push(
                    self.origins.with_inferred_origin(read.letter, holder.receipt(read.tag)).await,
                );
            } else if !replaced {
                self.state.kept.fetch_add(1, Ordering::Relaxed);
            }
        }
        if self.options.removing {
            holder.unanswered.send_modify(|count| *count += letters.len());
        }
        Ok(letters)
    }

    fn count_delivery(&mut self, read: &Read, scan: Option<i64>) -> Role {
        let ScanState { queue, sorts_by_priority, .. } = &*self.state;
        let priority = read.letter.native.get("priority").and_then(Value::as_i64);
        // From 4.3 on, a message without a priority overtakes one with a low priority.
        let is_new = read.letter.died_at.is_some_and(|at| at / 1000 > self.started_at / 1000);
        let ranks_all = queue.kind == QueueType::Quorum && queue.is_from_v4_3();
        self.doubtful |= (*sorts_by_priority && priority > Some(0))
            || (ranks_all && (priority.is_some() || is_new));
        self.remaining.count_delivery(read, scan == Some(read.mark.scan))
    }
}
