//! Keeping reads from using up a quorum queue's delivery limit.
//!
//! Every hand-back counts against the limit, and the one that passes it deletes the message. So a
//! message that has used half of it is published to the queue anew, and removed once that is
//! confirmed. The other half is there for runs that are killed between the read and the renewal.
//!
//! A message that cannot be copied exactly is *rescued* instead: it is fsynced to an archive and
//! stays as it is, and later scans are refused until the limit is lifted.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::holder::Holder;
use super::holders::Holders;
use crate::broker::rabbitmq::amqp10::renewed;
use crate::broker::rabbitmq::cluster::Cluster;
use crate::broker::rabbitmq::content::WireMessage;
use crate::broker::rabbitmq::convert::Read;
use crate::broker::rabbitmq::errors::Doing;
use crate::broker::rabbitmq::publisher::{Publish, Publisher};
use crate::broker::rabbitmq::restore::{RenewalMark, Signer, fits_in_frame, note, with_note};
use crate::broker::rabbitmq::topology::queue::Queue;
use crate::broker::{Outcome, Receipt, Rescue, ScanOptions};
use crate::error::{Error, Result};
use crate::model::DeadLetter;
use crate::sync::lock;
use crate::text::counted;

/// After this many failures in a row, the fault is the broker's and not a message's.
const MAX_FAILURES: usize = 3;

pub struct Renewal {
    cluster: Arc<Cluster>,
    /// This is `None` after a failure, until it is needed again.
    publisher: Option<Publisher>,
    rescue: Arc<dyn Rescue>,
    window: Arc<Semaphore>,
    dlq: String,
    pub limit: u64,
    /// A message that has been handed back this often is renewed.
    pub worn_from: u64,
    /// This number marks the scan's copies.
    pub scan: i64,
    rescued: Option<Rescued>,
    failures: usize,
}

/// What this scan has saved.
struct Rescued {
    /// Why the first message was saved.
    why: String,
    count: usize,
    /// The archive is not needed if the caller removes all of these.
    receipts: Vec<Receipt>,
    /// Whether the archive is needed whatever the caller does.
    is_at_risk: bool,
}

/// Returns the refusal to read a queue that has a delivery limit.
async fn refusal(cluster: &Cluster, dlq: &str, limit: u64, why: impl std::fmt::Display) -> Error {
    Error::refused(format!(
        "cannot read {dlq:?} safely: it deletes a message that is read more than {limit} times"
    ))
    .detail(why)
    .hint(format!("lift that limit with `{}`", cluster.setup_command(dlq).await))
}

impl Renewal {
    /// Refuses unless renewing would work now. `ready` is the queue's length, and `reads` is how
    /// often this scan will take each message.
    pub async fn prepare(
        cluster: &Arc<Cluster>,
        queue: &Queue,
        options: &ScanOptions,
        [limit, ready, reads]: [u64; 3],
    ) -> Result<Self> {
        let refuse = async |why: &str| refusal(cluster, &queue.name, limit, why).await;
        let Some(rescue) = options.rescue.clone().filter(|_| !cluster.read_only) else {
            let who = if cluster.read_only { "a read-only profile" } else { "this command" };
            return Err(refuse(&format!("{who} publishes nothing, so it cannot renew them")).await);
        };
        let earlier = rescue.earlier_reason()?;
        if !cluster.options.risk_delivery_limit {
            if let Some(why) = earlier {
                let folder = rescue.folder().display();
                return Err(refuse(&format!("an earlier run stopped: {why}")).await.detail(
                    format!("it saved what it could in {folder}; move that away to read on"),
                ));
            }
            if queue.is_from_v4_3() {
                let why = "from RabbitMQ 4.3 on, a dead letter can arrive with its limit used up";
                let risk = "with --risk-delivery-limit, a run that is killed can then delete it";
                return Err(refuse(why).await.detail(risk));
            }
        }
        // Below this, one killed run could cost a message.
        if limit <= reads {
            let refused =
                refuse("that delivery limit leaves no room to renew a message first").await;
            let way_out = "with --published-in 0-9-1, each message is read once and not twice";
            return Err(if limit > 1 { refused.detail(way_out) } else { refused });
        }
        if queue.rejects_when_full() && is_nearly_full(cluster, queue, ready).await {
            return Err(
                refuse("it is nearly full, and would reject the copies that renew them").await
            );
        }
        let mut renewal = Self {
            cluster: cluster.clone(),
            publisher: None,
            rescue,
            window: options.window.clone(),
            dlq: queue.name.clone(),
            limit,
            worn_from: limit / 2,
            scan: fastrand::i64(1..),
            rescued: None,
            failures: 0,
        };
        match renewal.publisher().await {
            Ok(_) => Ok(renewal),
            // The other scans may have used up the connections, so this one gets a second try alone.
            Err(error) if options.is_one_of_many => Err(Error::failed(error.message)),
            Err(error) => Err(refuse(&error.message).await),
        }
    }

    async fn publisher(&mut self) -> Result<&mut Publisher> {
        let publisher = match self.publisher.take() {
            Some(publisher) => publisher,
            None => {
                Publisher::open(self.cluster.clone(), format!("renew messages in {:?}", self.dlq))
                    .await?
            }
        };
        Ok(self.publisher.insert(publisher))
    }

    /// Returns the mark of this scan's copies.
    pub fn mark(&self, owed: bool) -> RenewalMark {
        RenewalMark { scan: self.scan, owed, ..RenewalMark::default() }
    }

    pub fn is_worn(&self, read: &Read) -> bool {
        read.returns >= self.worn_from
    }

    /// Returns whether handing it back would delete it.
    pub fn is_last_read(&self, returns: u64) -> bool {
        returns >= self.limit
    }

    /// Returns whether the scan must stop, because no copy gets through or a message may be lost.
    pub fn has_failed(&self) -> bool {
        let is_at_risk = self.rescued.as_ref().is_some_and(|rescued| rescued.is_at_risk);
        self.failures >= MAX_FAILURES || (is_at_risk && !self.cluster.options.risk_delivery_limit)
    }

    /// Replaces each message with a copy at the tail, and says of each whether it did. It goes on
    /// only when the originals so far are removed, so a crash duplicates at most `--max-in-flight`.
    pub async fn replace(
        &mut self,
        holder: &Holder,
        reads: &[(&Read, RenewalMark)],
    ) -> Result<Vec<bool>> {
        let (window, mut replaced) = (self.window.clone(), Vec::with_capacity(reads.len()));
        while let rest @ [_, ..] = &reads[replaced.len()..] {
            let size = rest.len().min(window.available_permits()).max(1);
            let _places = window.acquire_many(size as u32).await;
            let copied = self.copy(holder, &rest[..size]).await?;
            let tags = rest.iter().zip(&copied).filter(|(_, copied)| **copied);
            let tags = tags.map(|((read, _), _)| read.tag).collect();
            holder.remove(tags).await.doing("renew messages in", &self.dlq)?;
            replaced.extend(copied);
        }
        Ok(replaced)
    }

    /// Publishes a copy of each, and says of each whether that was confirmed. It rescues the worn
    /// ones that were not.
    pub async fn copy(
        &mut self,
        holder: &Holder,
        reads: &[(&Read, RenewalMark)],
    ) -> Result<Vec<bool>> {
        let mut outcomes = self.publish(reads).await;
        // One message's failure ends the publisher, so those behind it get a try of their own.
        for (outcome, read) in outcomes.iter_mut().zip(reads) {
            if matches!(outcome, Copied::Failed(_))
                && reads.len() > 1
                && self.failures < MAX_FAILURES
            {
                *outcome = self.publish(std::slice::from_ref(read)).await.remove(0);
            }
        }
        let (mut letters, mut receipts, mut first_reason) = (Vec::new(), Vec::new(), None);
        for (outcome, (read, _)) in outcomes.iter().zip(reads).filter(|(_, it)| self.is_worn(it.0))
        {
            if let Copied::Impossible(why) | Copied::Failed(why) = outcome {
                first_reason.get_or_insert(why);
                letters.push(read.letter.clone());
                receipts.push(holder.receipt(read.tag));
            }
        }
        if let Some(why) = first_reason {
            let why = format!("a message cannot be renewed: {why}");
            self.save(letters, &why).await?.receipts.extend(receipts);
        }
        Ok(outcomes.iter().map(|outcome| *outcome == Copied::Yes).collect())
    }

    async fn publish(&mut self, reads: &[(&Read, RenewalMark)]) -> Vec<Copied> {
        let (dlq, is_hopeless) = (self.dlq.clone(), self.failures >= MAX_FAILURES);
        let publishing = async {
            if is_hopeless {
                return Err(Error::failed("the broker takes no copies"));
            }
            let publisher = self.publisher().await?;
            let (mut outcomes, mut copies) = (Vec::with_capacity(reads.len()), Vec::new());
            for (read, mark) in reads {
                outcomes.push(match exact_copy(publisher, read, *mark).await? {
                    Ok(wire) => {
                        copies.push(Publish { exchange: String::new(), key: dlq.clone(), wire });
                        Copied::Yes
                    }
                    Err(why) => Copied::Impossible(why),
                });
            }
            let sent = publisher.publish(copies).await.await;
            let why = sent.stop.map(|error| error.message).unwrap_or_default();
            let tried = outcomes.iter_mut().filter(|outcome| **outcome == Copied::Yes);
            for (outcome, _) in tried.zip(sent.outcomes).filter(|it| it.1 != Outcome::Confirmed) {
                *outcome = Copied::Failed(why.clone());
            }
            Ok(outcomes)
        };
        let outcomes = publishing
            .await
            .unwrap_or_else(|error| vec![Copied::Failed(error.message); reads.len()]);
        if outcomes.iter().any(|outcome| matches!(outcome, Copied::Failed(_))) {
            self.failures += 1;
            self.close_publisher().await;
        } else {
            self.failures = 0;
        }
        outcomes
    }

    /// Saves messages that may be lost or changed whatever happens next. From then on
    /// [`Self::has_failed`] stops the scan at its next step, unless the operator takes the risk.
    pub async fn rescue_at_risk(&mut self, letters: Vec<DeadLetter>, why: &str) -> Result<()> {
        self.save(letters, why).await?.is_at_risk = true;
        Ok(())
    }

    async fn save(&mut self, letters: Vec<DeadLetter>, why: &str) -> Result<&mut Rescued> {
        let new = || Rescued { why: why.into(), count: 0, receipts: Vec::new(), is_at_risk: false };
        let rescued = self.rescued.get_or_insert_with(new);
        let count = letters.len();
        self.rescue.save(letters, &rescued.why).await?;
        rescued.count += count;
        Ok(rescued)
    }

    async fn close_publisher(&mut self) {
        if let Some(mut publisher) = self.publisher.take() {
            publisher.close().await;
        }
    }

    /// Fails if a message that was rescued is about to be handed back.
    pub async fn close(&mut self, holders: &Holders) -> Result<()> {
        self.close_publisher().await;
        let Some(Rescued { why, count, receipts, is_at_risk }) = self.rescued.take() else {
            return Ok(());
        };
        let stays = |receipt: &Receipt| {
            holders
                .holder_of(*receipt)
                .is_none_or(|(holder, tag)| holder.is_ended() || lock(&holder.held).holds(tag))
        };
        let is_at_risk = is_at_risk || receipts.iter().any(stays);
        self.rescue.close(is_at_risk).await?;
        if !is_at_risk {
            return Ok(());
        }
        let refused = refusal(&self.cluster, &self.dlq, self.limit, why).await;
        let archive = self.rescue.archive().display();
        Err(match count {
            0 => refused,
            1 => refused.detail(format!("that message is saved in {archive}")),
            _ => refused.detail(format!(
                "{} saved in {archive}",
                counted(count, "message is", "messages are")
            )),
        }
        .detail("until the limit is lifted, later runs will not read this DLQ"))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Copied {
    Yes,
    /// The broker would refuse it, or it would not be the same message.
    Impossible(String),
    Failed(String),
}

/// Returns the copy, or why there can be none.
async fn exact_copy(
    publisher: &mut Publisher,
    read: &Read,
    mark: RenewalMark,
) -> Result<Result<WireMessage, String>> {
    let (letter, frame_max) = (&read.letter, publisher.connection.frame_max());
    let wire = match &read.amqp10 {
        Some(encoded) => renewed(encoded, note(letter, mark)).map(WireMessage::Amqp10),
        None if letter.is_lossy() => {
            return Ok(Err("its routing key, an id or a header name is not text".into()));
        }
        None if !fits_in_frame(letter, frame_max) => None,
        None => Some(with_note(letter, mark, Signer::Original, frame_max)),
    };
    Ok(match (wire, letter.native.text("user_id")) {
        (None, _) => Err("its headers are too large to be published".into()),
        (Some(wire), _) if !publisher.probe_size(wire.size()).await? => {
            Err("it is larger than the broker's max_message_size".into())
        }
        (_, Some(user)) if !publisher.probe_user_id(user).await? => {
            Err(format!("its user_id is {user:?}, and we do not have the impersonator tag"))
        }
        (Some(wire), _) => Ok(wire),
    })
}

/// A quorum queue that has been full turns publishers away until it is down to 80%.
async fn is_nearly_full(cluster: &Cluster, queue: &Queue, ready: u64) -> bool {
    let near = |used: u64, cap: u64| used.saturating_mul(5) >= cap.saturating_mul(4);
    if let Some(cap) = queue.limit("max-length-bytes")
        && cluster
            .ready_bytes(&queue.name)
            .await
            .ok()
            .flatten()
            .is_none_or(|bytes| near(bytes, cap))
    {
        return true;
    }
    queue.limit("max-length").is_some_and(|cap| near(ready, cap))
}
