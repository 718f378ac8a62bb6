//! Publishing with an outcome per message.
//!
//! It has a connection of its own: during an alarm the broker stops reading from a connection that
//! publishes, acknowledgements included.

use std::collections::{HashMap, VecDeque};
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, MaybeDone, maybe_done};
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::types::ShortString;
use lapin::{BasicProperties, Channel, Confirmation};
use tokio::sync::{mpsc, oneshot};
use xxhash_rust::xxh3::xxh3_128;

use super::errors::{self, PRECONDITION_FAILED, alarm, code, failure, silence, timed};
use super::link::{Dialer, Link};
use crate::broker::{Outcome, Pending, REPLY_TIMEOUT, Sent};
use crate::error::{Error, Result};

/// An alarm often clears as soon as the broker has collected its garbage.
const ALARM_PATIENCE: Duration = Duration::from_secs(10);
/// RabbitMQ 4's default. Larger bodies are tried out first.
const USUAL_MAX_BODY: usize = 16 << 20;

pub struct Publish {
    pub exchange: ShortString,
    pub key: ShortString,
    pub properties: BasicProperties,
    pub body: Bytes,
}

type Job = (Vec<Publish>, oneshot::Sender<Sent>);

pub struct Publisher {
    pub link: Arc<Link>,
    jobs: mpsc::UnboundedSender<Job>,
    /// Completes "cannot …".
    action: String,
    signable: HashMap<String, bool>,
    largest_taken: usize,
    smallest_refused: usize,
}

impl Publisher {
    /// Fails unless a message published now would be taken.
    pub async fn open(dialer: &Dialer, action: String) -> Result<Self> {
        let link = Arc::new(dialer.dial().await?);
        let (jobs, inbox) = mpsc::unbounded_channel();
        let publisher = Self {
            link: link.clone(),
            jobs,
            action: action.clone(),
            signable: HashMap::new(),
            largest_taken: USUAL_MAX_BODY,
            smallest_refused: usize::MAX,
        };
        let channel = confirming(&link).await.map_err(|error| failure(&action, &error))?;
        if let Err(error) = publisher.rehearse(&channel, BasicProperties::default(), 1).await {
            publisher.close().await;
            return Err(error);
        }
        let ledger = Ledger {
            link,
            channel,
            action,
            open: VecDeque::new(),
            returned: Tally::new(),
            stop: None,
        };
        tokio::spawn(ledger.run(inbox));
        Ok(publisher)
    }

    pub fn publish(&self, batch: Vec<Publish>) -> Pending {
        let (count, action) = (batch.len(), self.action.clone());
        let (reply, sent) = oneshot::channel();
        let _ = self.jobs.send((batch, reply));
        Box::pin(async move {
            sent.await.unwrap_or_else(|_| Sent {
                outcomes: vec![Outcome::Unknown("the connection was closed".into()); count],
                stop: Some(failure(&action, &silence())),
            })
        })
    }

    /// Whether the broker lets this user send under that `user_id`. It closes the channel if not.
    pub async fn may_sign(&mut self, user_id: &str) -> Result<bool> {
        if let Some(known) = self.signable.get(user_id) {
            return Ok(*known);
        }
        let signed = BasicProperties::default().with_user_id(ShortString::truncated(user_id));
        let accepted = self.accepts(signed, 1).await?;
        self.signable.insert(user_id.into(), accepted);
        Ok(accepted)
    }

    pub async fn takes_body(&mut self, size: usize) -> Result<bool> {
        if size > self.largest_taken && size < self.smallest_refused {
            match self.accepts(BasicProperties::default(), size).await? {
                true => self.largest_taken = size,
                false => self.smallest_refused = size,
            }
        }
        Ok(size <= self.largest_taken)
    }

    pub async fn close(&self) {
        self.link.close().await;
    }

    async fn accepts(&self, properties: BasicProperties, size: usize) -> Result<bool> {
        let channel =
            confirming(&self.link).await.map_err(|error| failure(&self.action, &error))?;
        self.rehearse(&channel, properties, size).await
    }

    /// Publishes to a queue that does not exist, so that the broker checks the message and returns it.
    async fn rehearse(
        &self,
        channel: &Arc<Channel>,
        properties: BasicProperties,
        size: usize,
    ) -> Result<bool> {
        let key = format!("dlqctl.nowhere.{:032x}", fastrand::u128(..)).into();
        let probe = Publish { exchange: "".into(), key, properties, body: vec![0; size].into() };
        let blocked = async {
            while !self.link.is_blocked() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        let answer = tokio::select! {
            answer = timed(confirmed(channel.clone(), probe)) => answer,
            () = blocked => Err(silence()),
        };
        match answer {
            _ if self.link.is_blocked() => Err(alarm(&self.action)),
            Ok(_) => Ok(true),
            Err(error) if code(&error) == Some(PRECONDITION_FAILED) => Ok(false),
            Err(error) => Err(failure(&self.action, &error)),
        }
    }
}

async fn confirming(link: &Link) -> lapin::Result<Arc<Channel>> {
    let channel = link.channel().await?;
    timed(channel.confirm_select(ConfirmSelectOptions::default())).await?;
    Ok(Arc::new(channel))
}

async fn confirmed(channel: Arc<Channel>, message: Publish) -> lapin::Result<Confirmation> {
    let Publish { exchange, key, properties, body } = message;
    let mandatory = BasicPublishOptions { mandatory: true, immediate: false };
    channel.basic_publish(exchange, key, mandatory, &body, properties).await?.await
}

/// Messages by their key and their body's digest.
type Tally = HashMap<(String, u128), usize>;

fn likeness(key: &ShortString, body: &[u8]) -> (String, u128) {
    (key.to_string(), xxh3_128(body))
}

struct InFlight {
    key: ShortString,
    body: Bytes,
    confirm: MaybeDone<BoxFuture<'static, lapin::Result<Confirmation>>>,
}

struct OpenBatch {
    messages: Vec<InFlight>,
    answered: usize,
    reply: oneshot::Sender<Sent>,
}

/// Publishes in order, and matches confirms and returns to messages.
struct Ledger {
    link: Arc<Link>,
    channel: Arc<Channel>,
    action: String,
    open: VecDeque<OpenBatch>,
    /// What the broker could not route.
    returned: Tally,
    stop: Option<Error>,
}

impl Ledger {
    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Job>) {
        let mut progress = (0, Instant::now());
        let mut clock = tokio::time::interval(Duration::from_millis(500));
        loop {
            tokio::select! {
                Some(()) = oldest_answered(&mut self.open) => {
                    self.settle_oldest();
                    progress = (0, Instant::now());
                }
                job = inbox.recv() => match job {
                    Some(job) => self.start(job),
                    None => return,
                },
                _ = clock.tick() => self.watch(&mut progress),
            }
        }
    }

    fn start(&mut self, (batch, reply): Job) {
        if let Some(stop) = &self.stop {
            let _ = reply.send(Sent::stopped(batch.len(), stop.clone()));
            return;
        }
        let start = |message: Publish| {
            let (key, body) = (message.key.clone(), message.body.clone());
            let mut confirm = maybe_done(confirmed(self.channel.clone(), message).boxed());
            // The first poll queues the frames, which fixes their order.
            Pin::new(&mut confirm).now_or_never();
            InFlight { key, body, confirm }
        };
        let messages = batch.into_iter().map(start).collect();
        self.open.push_back(OpenBatch { messages, answered: 0, reply });
    }

    /// Gives up when no confirm has come for too long.
    fn watch(&mut self, (answered, since): &mut (usize, Instant)) {
        let now = self.open.front().map(|batch| batch.answered);
        if now != Some(*answered) {
            (*answered, *since) = (now.unwrap_or(0), Instant::now());
        }
        let blocked = self.link.is_blocked();
        if since.elapsed() > if blocked { ALARM_PATIENCE } else { REPLY_TIMEOUT } {
            let why = if blocked { alarm(&self.action) } else { failure(&self.action, &silence()) };
            self.stop.get_or_insert(why);
            self.link.cut();
            while !self.open.is_empty() {
                self.settle_oldest();
            }
        }
    }

    fn settle_oldest(&mut self) {
        self.collect_returns();
        let mut twins = Tally::new();
        if !self.returned.is_empty() {
            for message in self.open.iter().flat_map(|batch| &batch.messages) {
                *twins.entry(likeness(&message.key, &message.body)).or_default() += 1;
            }
        }
        if let Some(batch) = self.open.pop_front() {
            let outcomes: Vec<_> =
                batch.messages.into_iter().map(|it| self.outcome(it, &mut twins)).collect();
            let clean = outcomes.iter().all(|outcome| *outcome == Outcome::Confirmed);
            let _ = batch.reply.send(Sent { outcomes, stop: self.stop.clone().filter(|_| !clean) });
        }
    }

    /// lapin pins a return on the next confirm to complete, whichever message that is for. It does
    /// so no later than the returned message's own confirm, so every answered one is searched.
    fn collect_returns(&mut self) {
        for message in self.open.iter_mut().flat_map(|batch| &mut batch.messages) {
            Pin::new(&mut message.confirm).now_or_never();
            if let MaybeDone::Done(Ok(Confirmation::Ack(attached) | Confirmation::Nack(attached))) =
                &mut message.confirm
                && let Some(back) = attached.take()
            {
                *self.returned.entry(likeness(&back.routing_key, &back.data)).or_default() += 1;
            }
        }
    }

    /// `None` if nothing like it came back; else whether all that are like it did.
    fn came_back(&mut self, message: &InFlight, twins: &mut Tally) -> Option<bool> {
        let like = (!twins.is_empty()).then(|| likeness(&message.key, &message.body))?;
        let (returns, sent) =
            (self.returned.get_mut(&like).filter(|count| **count > 0)?, twins.get_mut(&like)?);
        let all = *returns >= *sent;
        if all {
            (*returns, *sent) = (*returns - 1, *sent - 1);
        }
        Some(all)
    }

    fn outcome(&mut self, message: InFlight, twins: &mut Tally) -> Outcome {
        let came_back = self.came_back(&message, twins);
        let rejected = |why: &str, hint: &str| {
            let stop = Error::refused(format!("cannot {}: {why}", self.action)).hint(hint);
            (Outcome::Rejected(why.into()), stop)
        };
        let unknown = |why: String, stop| (Outcome::Unknown(why), stop);
        let (outcome, stop) = match message.confirm {
            _ if came_back.is_some() => {
                let (certain, stop) = rejected(
                    "the broker found no queue to route to",
                    "the target or its binding was deleted: put it back, or give --to",
                );
                let doubt = Outcome::Unknown("it or a message just like it came back".into());
                (if came_back == Some(true) { certain } else { doubt }, stop)
            }
            MaybeDone::Done(Ok(Confirmation::Ack(_))) => return Outcome::Confirmed,
            MaybeDone::Done(Ok(_)) => rejected(
                "the queue is full or unavailable, and turned messages away",
                "let the consumers catch up, then run the same command again",
            ),
            MaybeDone::Done(Err(error)) => {
                unknown(errors::cause(&error), failure(&self.action, &error))
            }
            _ => unknown("the broker did not confirm it".into(), failure(&self.action, &silence())),
        };
        self.stop.get_or_insert(stop);
        outcome
    }
}

/// Waits for all confirms of the oldest batch, if there is one. Safe to drop.
async fn oldest_answered(open: &mut VecDeque<OpenBatch>) -> Option<()> {
    let batch = open.front_mut()?;
    while let Some(message) = batch.messages.get_mut(batch.answered) {
        (&mut message.confirm).await;
        batch.answered += 1;
    }
    Some(())
}
