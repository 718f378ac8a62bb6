//! HornetQ 2.2 to 2.4, as in JBoss AS 7 and EAP 6, over its Core protocol. The message format and the
//! rules are Artemis's too, and are in `jms`.

mod client;
mod compose;
mod convert;
mod dialer;
mod errors;
mod key;
mod pages;
mod reader;
mod removal_lock;
mod remover;
mod scan;
mod setup;
mod sink;
mod target;
mod watch;
pub mod wire;

use std::sync::Arc;

use async_trait::async_trait;

use self::client::Client;
use super::jms::Lookup;
use super::jms::config::{AddressSettings, Queue};
use super::jms::discover::{Layouts, described, doubt_depth};
use super::jms::layout::Layout;
use super::{
    Admin, Broker, Change, Configuration, Dlq, Listing, Load, Role, Scan, ScanOptions, Settings,
    SetupRequest, Sink, SinkOptions, Verdict, Watch,
};
use crate::error::Result;
use crate::model::BrokerKind;

const OTHER_NODES: &str = "the other nodes of the cluster hold parts of their own";

struct HornetQ {
    client: Arc<Client>,
    identity: String,
    read_only: bool,
    layouts: Layouts,
}

pub async fn connect(settings: &Settings) -> Result<Arc<dyn Broker>> {
    let client = Arc::new(Client::connect(settings).await?);
    let (identity, read_only) = (settings.address.to_string(), settings.read_only);
    Ok(Arc::new(HornetQ { layouts: Layouts::new(client.clone()), client, identity, read_only }))
}

fn verdict_on_cluster(client: &Client) -> Verdict {
    match client.lacks_other_nodes {
        true => Verdict::incomplete(
            OTHER_NODES,
            "run the same command with --this-node against each node",
        ),
        false => Verdict::Complete,
    }
}

impl HornetQ {
    fn summary(&self, layout: &Layout, queue: &Queue) -> Dlq {
        let lifetime = layout.settings(&queue.address).and_then(AddressSettings::lifetime);
        let mut dlq = described(layout, queue, lifetime, None);
        if self.client.lacks_other_nodes {
            doubt_depth(&mut dlq, OTHER_NODES);
        }
        dlq
    }
}

#[async_trait]
impl Broker for HornetQ {
    fn kind(&self) -> BrokerKind {
        BrokerKind::HornetQ
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn is_read_only(&self) -> bool {
        self.read_only
    }

    async fn list(&self) -> Result<Listing> {
        let layout = self.layouts.fresh().await?;
        let dlqs = layout.queues().filter(|queue| layout.is_dlq(queue));
        let dlqs = dlqs.map(|queue| self.summary(&layout, queue)).collect();
        Ok(Listing { dlqs, verdict: verdict_on_cluster(&self.client) })
    }

    async fn queues(&self) -> Result<Vec<String>> {
        Ok(self.layouts.fresh().await?.queues().map(|queue| queue.name.clone()).collect())
    }

    async fn role(&self, name: &str) -> Result<Role> {
        let queue = self.client.queue(name).await?;
        Ok(self.layouts.with(&queue.name).await?.role(&queue))
    }

    async fn describe(&self, dlq: &str) -> Result<Dlq> {
        let queue = self.client.queue(dlq).await?;
        Ok(self.summary(&*self.layouts.with(&queue.name).await?, &queue))
    }

    async fn dlq_name(&self, dlq: &str) -> Result<String> {
        Ok(self.client.queue(dlq).await?.name)
    }

    async fn dlq_of(&self, group: &str) -> Result<String> {
        let group = self.client.queue(group).await?;
        Ok(self.layouts.with(&group.name).await?.dlq_of(&group)?.name.clone())
    }

    fn group_name(&self, group: &str) -> String {
        self.client.full_name(group)
    }

    async fn scan(&self, dlq: &str, options: ScanOptions) -> Result<Box<dyn Scan>> {
        let queue = self.client.queue(dlq).await?;
        Ok(Box::new(scan::HornetQScan::open(self.client.clone(), queue, options).await?))
    }

    async fn sink(&self, options: SinkOptions) -> Result<Box<dyn Sink>> {
        Ok(Box::new(sink::HornetQSink::open(self.client.clone(), options).await?))
    }

    async fn load(&self, target: &str) -> Result<Load> {
        watch::load(&self.client, &*self.layouts.with(target).await?, target).await
    }

    async fn watch(&self, target: &str) -> Result<Box<dyn Watch>> {
        let layout = self.layouts.with(target).await?;
        Ok(Box::new(watch::QueueWatch::open(self.client.clone(), &layout, target).await?))
    }

    fn admin(&self) -> Result<&dyn Admin> {
        Ok(self)
    }

    async fn close(&self) {
        self.client.close().await;
    }
}

#[async_trait]
impl Admin for HornetQ {
    async fn configuration(&self) -> Result<Configuration> {
        Ok(Configuration::HornetQ(self.client.configuration().await?))
    }

    async fn plan_setup(&self, request: &SetupRequest) -> Result<Vec<Change>> {
        setup::plan(&self.client, request).await
    }
}
