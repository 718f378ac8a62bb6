//! What the adapter asks the broker about its queues and addresses.

use std::time::Duration;

use async_trait::async_trait;
use backon::{ConstantBuilder, Retryable};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json, json};

use super::dialer::Dialer;
use super::errors;
use super::wire::consumer::Consumer;
use super::wire::management::{Management, Reply};
use super::wire::packet::Answer;
use super::wire::request::Requests;
use super::wire::session::Fault;
use crate::broker::Settings;
use crate::broker::jms::Lookup;
use crate::broker::jms::config::{AddressSettings, Configuration, Divert, Queue};
use crate::broker::jms::dialect::{QUEUE_PREFIX, TOPIC_PREFIX};
use crate::broker::jms::discover::{OVERLAP, with_settings};
use crate::error::{Error, Result};

const MANAGEMENT_ADDRESS: &str = "jms.queue.hornetq.management";
pub const SERVER: &str = "core.server";
/// A JMS topic has a queue of its own name with this filter, which only marks its existence.
const TOPIC_FILTER: &str = "__HQX=-1";
const PROTOCOL_OF_2_2: i32 = 122;
const SETTINGS_RETRIES: usize = 4;
const NODE_ID_CHARS: usize = 36;

pub struct Client {
    pub dialer: Dialer,
    management: Management,
    /// On 2.2 a dead letter does not name the queue that it died in, and a browser sees no pages.
    pub is_2_2: bool,
    /// The queues that there were at first, sorted.
    known_names: Vec<String>,
    /// Whether the broker is one node of several.
    pub is_clustered: bool,
    /// Whether what the other nodes hold was wanted too.
    pub lacks_other_nodes: bool,
}

/// In such a queue, `sf.CLUSTER.NODE_ID`, messages wait for another node.
fn is_forwarding(name: &str) -> bool {
    name.starts_with("sf.")
        && name.rsplit('.').next().is_some_and(|node| node.len() == NODE_ID_CHARS)
}

impl Client {
    pub async fn connect(settings: &Settings) -> Result<Self> {
        let (dialer, (session, events, version)) = Dialer::find(settings).await?;
        let options = &settings.options.jms;
        let address = options.management_address.as_deref().unwrap_or(MANAGEMENT_ADDRESS);
        let management =
            match Management::open(Consumer::new(session.clone(), events), address).await {
                Ok(management) => management,
                Err(fault) => {
                    session.close().await;
                    return Err(errors::failed("create a temporary queue", &fault));
                }
            };
        let is_2_2 = version <= PROTOCOL_OF_2_2;
        let mut client = Self {
            dialer,
            management,
            is_2_2,
            known_names: Vec::new(),
            is_clustered: false,
            lacks_other_nodes: false,
        };
        // The broker takes a request at any address. It describes the right one as a queue without a count.
        let names = match client.exact_queue(address).await? {
            Some(Queue { message_count: -1, .. }) => client.queue_names().await,
            _ => Err(errors::no_management(address)),
        };
        if names.is_err() {
            client.close().await;
        }
        client.known_names = names?;
        client.is_clustered = client.known_names.iter().any(|name| is_forwarding(name));
        client.lacks_other_nodes = client.is_clustered && !options.this_node;
        Ok(client)
    }

    pub async fn close(&self) {
        self.management.session.close().await;
    }

    pub async fn try_call(&self, resource: &str, operation: &str, args: Json) -> Result<Reply> {
        let reply = self.management.call(resource, operation, &args).await;
        reply.map_err(|fault| {
            errors::failed(format_args!("call {operation} on {resource:?}"), &fault)
        })
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        resource: &str,
        operation: &str,
        args: Json,
    ) -> Result<T> {
        let result = self.try_call(resource, operation, args).await?.result;
        result
            .and_then(|result| serde_json::from_value(result).map_err(|error| error.to_string()))
            .map_err(|cause| {
                Error::failed(format!("cannot call {operation} on {resource:?}: {cause}"))
            })
    }

    pub async fn on_queue<T: DeserializeOwned>(
        &self,
        queue: &str,
        operation: &str,
        args: Json,
    ) -> Result<T> {
        self.call(&format!("core.queue.{queue}"), operation, args).await
    }

    pub async fn number(&self, queue: &str, operation: &str) -> Result<i64> {
        self.on_queue(queue, operation, json!([])).await
    }

    /// Returns an id above that of every message so far, and below that of every later one.
    pub async fn fresh_id(&self) -> Result<i64> {
        Ok(self.try_call(SERVER, "getVersion", json!([])).await?.id)
    }

    pub async fn is_paging(&self, queue: &Queue) -> Result<bool> {
        self.call(&format!("core.address.{}", queue.address), "isPaging", json!([])).await
    }

    /// Returns the queue with all its counts, as they are now.
    pub async fn counted(&self, queue: &Queue) -> Result<Queue> {
        let ask = |operation| self.number(&queue.name, operation);
        let (id, messages_added, message_count, delivering_count, scheduled_count, consumer_count) =
            tokio::try_join!(
                ask("getID"),
                ask("getMessagesAdded"),
                ask("getMessageCount"),
                ask("getDeliveringCount"),
                ask("getScheduledCount"),
                ask("getConsumerCount"),
            )?;
        Ok(Queue {
            id,
            messages_added,
            message_count,
            delivering_count,
            scheduled_count,
            consumer_count,
            ..queue.clone()
        })
    }

    /// Returns the core name of a JMS queue, unless a queue has the very name that was given.
    pub fn full_name(&self, name: &str) -> String {
        let exists = |name: &String| self.known_names.binary_search(name).is_ok();
        let (name, prefixed) = (name.to_owned(), format!("{QUEUE_PREFIX}{name}"));
        if !exists(&name) && exists(&prefixed) { prefixed } else { name }
    }

    pub async fn queue_names(&self) -> Result<Vec<String>> {
        let mut names: Vec<String> = self.call(SERVER, "getQueueNames", json!([])).await?;
        names.sort();
        Ok(names)
    }

    async fn ask(&self, about: &str, request: Requests) -> Result<Answer> {
        self.management.ask(request).await.map_err(|fault| not_found_out(about, &fault))
    }

    pub async fn exact_queue(&self, name: &str) -> Result<Option<Queue>> {
        let Answer::Queue(queue) = self.ask(name, Requests::default().describe_queue(name)).await?
        else {
            return Err(not_found_out(name, &Fault::unexpected()));
        };
        Ok(queue.filter(|queue| queue.filter != TOPIC_FILTER).map(|queue| Queue {
            routing_type: if queue.address.starts_with(TOPIC_PREFIX) {
                "multicast"
            } else {
                "queue"
            }
            .to_owned(),
            internal_queue: is_forwarding(name),
            ..*queue
        }))
    }

    /// Leaves out queues that are gone by now, or are on other nodes.
    pub async fn queues(&self, names: Vec<String>) -> Result<Vec<Queue>> {
        let asked = stream::iter(names).map(|name| async move { self.exact_queue(&name).await });
        let found: Vec<_> = asked.buffered(OVERLAP).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    async fn divert(&self, name: String) -> Result<Divert> {
        let resource = format!("core.divert.{name}");
        let (address, forwarding_address, is_exclusive, filter) = tokio::try_join!(
            self.call(&resource, "getAddress", json!([])),
            self.call(&resource, "getForwardingAddress", json!([])),
            self.call(&resource, "isExclusive", json!([])),
            self.call::<Option<String>>(&resource, "getFilter", json!([])),
        )?;
        let is_filtered = filter.is_some_and(|filter| !filter.is_empty());
        Ok(Divert { name, address, forwarding_address, is_exclusive, is_filtered })
    }
}

fn not_found_out(name: &str, fault: &Fault) -> Error {
    errors::failed(format_args!("look up {name:?}"), fault)
}

#[async_trait]
impl Lookup for Client {
    async fn configuration(&self) -> Result<Configuration> {
        let mut configuration =
            with_settings(self, self.queues(self.queue_names().await?).await?).await?;
        for queue in &mut configuration.queues {
            queue.last_value =
                configuration.settings[&queue.address].default_last_value_queue == Some(true);
        }
        Ok(Configuration { lacks_other_nodes: self.lacks_other_nodes, ..configuration })
    }

    async fn diverts(&self) -> Result<Vec<Divert>> {
        let names: Vec<String> = self.call(SERVER, "getDivertNames", json!([])).await?;
        try_join_all(names.into_iter().map(|name| self.divert(name))).await
    }

    async fn find_queue(&self, name: &str) -> Result<Option<Queue>> {
        let queue = self.exact_queue(&self.full_name(name)).await?;
        // The management address passes for a queue.
        Ok(queue.filter(|queue| queue.consumer_count >= 0))
    }

    async fn queues_on(&self, address: &str) -> Result<Vec<Queue>> {
        let Answer::Names(names) =
            self.ask(address, Requests::default().name_queues_on(address)).await?
        else {
            return Err(not_found_out(address, &Fault::unexpected()));
        };
        let mut queues = self.queues(names).await?;
        queues.retain(|queue| queue.address == address && !queue.temporary);
        Ok(queues)
    }

    async fn settings(&self, address: &str) -> Result<AddressSettings> {
        // 2.2 throws if the settings of any address change while it merges these.
        let ask = || self.call::<String>(SERVER, "getAddressSettingsAsJSON", json!([address]));
        let pauses = ConstantBuilder::new().with_delay(Duration::from_millis(20));
        let text = ask.retry(pauses.with_max_times(SETTINGS_RETRIES)).await?;
        let renamed = |mut all: Map<String, Json>| {
            for (own, usual) in
                [("DLA", "deadLetterAddress"), ("lastValueQueue", "defaultLastValueQueue")]
            {
                let value = all.remove(own).unwrap_or_default();
                all.insert(usual.to_owned(), value);
            }
            serde_json::from_value(all.into())
        };
        serde_json::from_str(&text).and_then(renamed).map_err(|cause| {
            Error::failed(format!("cannot read the settings of {address:?}: {cause}"))
        })
    }
}
