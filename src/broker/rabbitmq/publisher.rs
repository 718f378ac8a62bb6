//! Publishing in either protocol, with an outcome per message.
//!
//! It has connections of its own: during an alarm the broker stops reading from a connection that
//! publishes, acknowledgements included.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use lapin::types::ShortString;
use lapin::{BasicProperties, Channel};
use tokio::sync::mpsc;

use super::amqp10::Sender;
use super::amqp091::confirms::{
    self, BasicPublish, PublishRequest, confirming, publish_and_confirm,
};
use super::amqp091::connection::Connection;
use super::cluster::Cluster;
use super::content::WireMessage;
use super::errors::{PRECONDITION_FAILED, alarm, code, failure, silence, timed};
use super::publish_request::submit;
use crate::broker::{BatchOutcome, Outcome, Pending};
use crate::error::Result;

/// Most messages are smaller than this, so one trial of this size answers for them all.
const FIRST_TRIAL_BYTES: usize = 16 << 10;

pub struct Publish {
    pub exchange: String,
    pub key: String,
    pub wire: WireMessage,
}

pub struct Publisher {
    cluster: Arc<Cluster>,
    pub connection: Arc<Connection>,
    requests: mpsc::UnboundedSender<PublishRequest>,
    /// The channel for trial messages. The broker closes it when it refuses one.
    trials: Option<Arc<Channel>>,
    /// This sender connects when it is first needed.
    amqp10: Option<Sender>,
    /// What the publisher is doing, in words that complete "cannot …".
    action: String,
    signable: HashMap<String, bool>,
    largest_taken: usize,
    smallest_refused: usize,
}

impl Publisher {
    /// Fails unless a message published now would be taken.
    pub async fn open(cluster: Arc<Cluster>, action: String) -> Result<Self> {
        let connection = Arc::new(cluster.dialer.dial().await?);
        let channel = confirming(&connection).await.map_err(|error| failure(&action, &error))?;
        let mut publisher = Self {
            cluster,
            requests: confirms::start(connection.clone(), channel.clone(), action.clone()),
            connection,
            trials: None,
            amqp10: None,
            action,
            signable: HashMap::new(),
            largest_taken: 0,
            smallest_refused: usize::MAX,
        };
        if let Err(error) = publisher.try_out(&channel, BasicProperties::default(), 1).await {
            publisher.close().await;
            return Err(error);
        }
        Ok(publisher)
    }

    /// Messages of one protocol keep their order.
    pub async fn publish(&mut self, batch: Vec<Publish>) -> Pending {
        let count = batch.len();
        let (mut basic, mut encoded, mut is_basic) = (Vec::new(), Vec::new(), Vec::new());
        for Publish { exchange, key, wire } in batch {
            is_basic.push(matches!(wire, WireMessage::Amqp091 { .. }));
            match wire {
                WireMessage::Amqp091 { properties, body } => {
                    let [exchange, key] = [exchange, key].map(ShortString::truncated);
                    basic.push(BasicPublish { exchange, key, properties: *properties, body });
                }
                WireMessage::Amqp10(bytes) => encoded.push((exchange, key, bytes)),
            }
        }
        if encoded.is_empty() {
            return submit(&self.requests, basic, &self.action);
        }
        let encoded = match self.sender().await {
            Ok(sender) => sender.publish(encoded),
            Err(error) => return BatchOutcome::stopped(count, error).ready(),
        };
        let basic = submit(&self.requests, basic, &self.action);
        Box::pin(async move {
            let (basic, encoded) = (basic.await, encoded.await);
            let mut outcomes = [encoded.outcomes, basic.outcomes].map(Vec::into_iter);
            let next =
                |is_basic| outcomes[usize::from(is_basic)].next().unwrap_or(Outcome::NotSent);
            BatchOutcome {
                outcomes: is_basic.into_iter().map(next).collect(),
                stop: basic.stop.or(encoded.stop),
            }
        })
    }

    async fn sender(&mut self) -> Result<&Sender> {
        let sender = match self.amqp10.take() {
            Some(sender) => sender,
            None => {
                Sender::open(&self.cluster.dialer, &self.connection.endpoint, &self.action).await?
            }
        };
        Ok(self.amqp10.insert(sender))
    }

    /// Returns whether the broker lets this user send under that `user_id`. It closes the channel
    /// if not.
    pub async fn probe_user_id(&mut self, user_id: &str) -> Result<bool> {
        if let Some(known) = self.signable.get(user_id) {
            return Ok(*known);
        }
        let signed = BasicProperties::default().with_user_id(ShortString::truncated(user_id));
        let accepted = self.accepts(signed, 1).await?;
        self.signable.insert(user_id.into(), accepted);
        Ok(accepted)
    }

    /// Returns whether the broker's `max_message_size` allows a message of this size.
    pub async fn probe_size(&mut self, size: usize) -> Result<bool> {
        while size > self.largest_taken && size < self.smallest_refused {
            // Each trial doubles what is known to pass, or halves what is in doubt.
            let halfway = self.largest_taken.midpoint(self.smallest_refused);
            let trial = size.max(FIRST_TRIAL_BYTES).next_power_of_two().min(halfway).max(size);
            match self.accepts(BasicProperties::default(), trial).await? {
                true => self.largest_taken = trial,
                false => self.smallest_refused = trial,
            }
        }
        Ok(size <= self.largest_taken)
    }

    pub async fn close(&mut self) {
        if let Some(sender) = self.amqp10.take() {
            sender.close().await;
        }
        self.connection.close().await;
    }

    async fn accepts(&mut self, properties: BasicProperties, size: usize) -> Result<bool> {
        let channel = match self.trials.take() {
            Some(channel) => channel,
            None => {
                confirming(&self.connection).await.map_err(|error| failure(&self.action, &error))?
            }
        };
        let accepted = self.try_out(&channel, properties, size).await?;
        self.trials = accepted.then_some(channel);
        Ok(accepted)
    }

    /// Publishes to a queue that does not exist, so that the broker checks the message and returns
    /// it.
    async fn try_out(
        &self,
        channel: &Arc<Channel>,
        properties: BasicProperties,
        size: usize,
    ) -> Result<bool> {
        let key = format!("dlqctl.nowhere.{:032x}", fastrand::u128(..)).into();
        let trial =
            BasicPublish { exchange: "".into(), key, properties, body: vec![0; size].into() };
        let blocked = async {
            while !self.connection.is_blocked() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        let answer = tokio::select! {
            answer = timed(publish_and_confirm(channel.clone(), trial)) => answer,
            () = blocked => Err(silence()),
        };
        match answer {
            _ if self.connection.is_blocked() => Err(alarm(&self.action)),
            Ok(_) => Ok(true),
            Err(error) if code(&error) == Some(PRECONDITION_FAILED) => Ok(false),
            Err(error) => Err(failure(&self.action, &error)),
        }
    }
}
