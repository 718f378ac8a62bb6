//! Publishing over AMQP 0-9-1, and matching the broker's confirms and returns to messages.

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

use super::connection::Connection;
use crate::broker::rabbitmq::errors::{
    self, ALARM_PATIENCE, Rejection, alarm, failure, silence, timed,
};
use crate::broker::rabbitmq::publish_request::{self, answer};
use crate::broker::{BatchOutcome, Outcome, REPLY_TIMEOUT};
use crate::error::Error;

pub struct BasicPublish {
    pub exchange: ShortString,
    pub key: ShortString,
    pub properties: BasicProperties,
    pub body: Bytes,
}

pub type PublishRequest = publish_request::PublishRequest<BasicPublish>;

/// Starts the task that publishes on `channel`. `action` completes "cannot …".
pub fn start(
    connection: Arc<Connection>,
    channel: Arc<Channel>,
    action: String,
) -> mpsc::UnboundedSender<PublishRequest> {
    let (requests, inbox) = mpsc::unbounded_channel();
    let (open, returned) = Default::default();
    tokio::spawn(
        ConfirmTracker { connection, channel, action, open, returned, stop: None }.run(inbox),
    );
    requests
}

pub async fn confirming(connection: &Connection) -> lapin::Result<Arc<Channel>> {
    let channel = connection.channel().await?;
    timed(channel.confirm_select(ConfirmSelectOptions::default())).await?;
    Ok(Arc::new(channel))
}

pub async fn publish_and_confirm(
    channel: Arc<Channel>,
    message: BasicPublish,
) -> lapin::Result<Confirmation> {
    let BasicPublish { exchange, key, properties, body } = message;
    let mandatory = BasicPublishOptions { mandatory: true, immediate: false };
    channel.basic_publish(exchange, key, mandatory, &body, properties).await?.await
}

/// Numbers of messages, by their key and their body's digest.
type Counts = HashMap<(String, u128), usize>;

fn digest(key: &ShortString, body: &[u8]) -> (String, u128) {
    (key.to_string(), xxh3_128(body))
}

/// Whether the broker returned a message as unroutable.
enum CameBack {
    No,
    Yes,
    /// Some of several equal messages came back, and nothing tells which.
    ItOrALookalike,
}

struct InFlight {
    key: ShortString,
    body: Bytes,
    confirm: MaybeDone<BoxFuture<'static, lapin::Result<Confirmation>>>,
}

struct OpenBatch {
    messages: Vec<InFlight>,
    answered: usize,
    reply: oneshot::Sender<BatchOutcome>,
}

/// Publishes in order, and matches confirms and returns to messages.
struct ConfirmTracker {
    connection: Arc<Connection>,
    channel: Arc<Channel>,
    action: String,
    open: VecDeque<OpenBatch>,
    /// What the broker could not route.
    returned: Counts,
    stop: Option<Error>,
}

impl ConfirmTracker {
    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<PublishRequest>) {
        let mut progress = (0, Instant::now());
        let mut clock = tokio::time::interval(Duration::from_millis(500));
        loop {
            tokio::select! {
                Some(()) = oldest_answered(&mut self.open) => {
                    self.answer_oldest();
                    progress = (0, Instant::now());
                }
                request = inbox.recv() => match request {
                    Some(request) => self.publish_batch(request),
                    None => return,
                },
                _ = clock.tick() => self.watch(&mut progress),
            }
        }
    }

    fn publish_batch(&mut self, (batch, reply): PublishRequest) {
        if let Some(stop) = &self.stop {
            let _ = reply.send(BatchOutcome::stopped(batch.len(), stop.clone()));
            return;
        }
        let start = |message: BasicPublish| {
            let (key, body) = (message.key.clone(), message.body.clone());
            let mut confirm =
                maybe_done(publish_and_confirm(self.channel.clone(), message).boxed());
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
        let blocked = self.connection.is_blocked();
        if since.elapsed() > if blocked { ALARM_PATIENCE } else { REPLY_TIMEOUT } {
            let why = if blocked { alarm(&self.action) } else { failure(&self.action, &silence()) };
            self.stop.get_or_insert(why);
            self.connection.cut();
            while !self.open.is_empty() {
                self.answer_oldest();
            }
        }
    }

    fn answer_oldest(&mut self) {
        self.collect_returns();
        let mut lookalikes = Counts::new();
        if !self.returned.is_empty() {
            for message in self.open.iter().flat_map(|batch| &batch.messages) {
                *lookalikes.entry(digest(&message.key, &message.body)).or_default() += 1;
            }
        }
        if let Some(batch) = self.open.pop_front() {
            let outcomes: Vec<_> =
                batch.messages.into_iter().map(|it| self.outcome(it, &mut lookalikes)).collect();
            let _ = batch.reply.send(answer(outcomes, self.stop.as_ref()));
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
                *self.returned.entry(digest(&back.routing_key, &back.data)).or_default() += 1;
            }
        }
    }

    fn came_back(&mut self, message: &InFlight, lookalikes: &mut Counts) -> CameBack {
        if lookalikes.is_empty() {
            return CameBack::No;
        }
        let like = digest(&message.key, &message.body);
        match (self.returned.get_mut(&like), lookalikes.get_mut(&like)) {
            (Some(returns @ 1..), Some(sent)) if *returns >= *sent => {
                (*returns, *sent) = (*returns - 1, *sent - 1);
                CameBack::Yes
            }
            (Some(1..), Some(_)) => CameBack::ItOrALookalike,
            _ => CameBack::No,
        }
    }

    fn outcome(&mut self, message: InFlight, lookalikes: &mut Counts) -> Outcome {
        let came_back = self.came_back(&message, lookalikes);
        let action = &self.action;
        let rejected = |rejection: Rejection| (rejection.outcome(), rejection.error(action));
        let unknown = |why: &str, stop| (Outcome::Unknown(why.into()), stop);
        let (outcome, stop) = match (came_back, message.confirm) {
            (CameBack::Yes, _) => rejected(Rejection::Unroutable),
            (CameBack::ItOrALookalike, _) => unknown(
                "it or a message just like it came back",
                Rejection::Unroutable.error(action),
            ),
            (_, MaybeDone::Done(Ok(Confirmation::Ack(_)))) => return Outcome::Confirmed,
            (_, MaybeDone::Done(Ok(_))) => rejected(Rejection::TurnedAway),
            (_, MaybeDone::Done(Err(error))) => {
                unknown(&errors::cause(&error), failure(action, &error))
            }
            _ => unknown("the broker did not confirm it", failure(action, &silence())),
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
