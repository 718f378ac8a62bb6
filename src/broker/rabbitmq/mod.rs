//! RabbitMQ: AMQP 0-9-1 and 1.0 for messages, and the management API for what AMQP cannot tell.

mod amqp091;
pub mod amqp10;
mod cluster;
pub(crate) mod content;
pub(crate) mod convert;
mod counting;
mod delays;
mod dialer;
mod digest;
mod discover;
mod errors;
mod groups;
mod history;
mod idle;
mod load;
mod options;
mod publish_request;
mod publisher;
mod restore;
mod scan;
mod setup;
mod sink;
mod topology;
mod watch;

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::OnceCell;

use self::cluster::Cluster;
use self::dialer::Dialer;
use self::topology::cluster_name;
use self::topology::management::Management;
use super::{
    Admin, Broker, Change, Configuration, Dlq, Listing, Load, Role, Scan, ScanOptions, Settings,
    SetupRequest, Sink, SinkOptions, Watch,
};
use crate::error::Result;
use crate::model::BrokerKind;

pub use amqp091::properties;
pub use options::{Limit, RabbitMqOptions};
pub use setup::{Refusal, draft, is_limit};
pub use topology::config;

pub async fn connect(settings: &Settings) -> Result<Arc<dyn Broker>> {
    let dialer = Dialer::new(settings)?;
    let connection = Arc::new(dialer.dial().await?);
    Ok(Arc::new(RabbitMq(Arc::new(Cluster {
        management: Management::new(
            settings,
            &dialer,
            &connection.endpoint.0,
            connection.cluster_name(),
        )?,
        options: settings.options.rabbitmq.clone(),
        read_only: settings.read_only,
        declared_dlqs: settings.dlqs.clone(),
        topology: OnceCell::new(),
        final_dlqs: OnceCell::new(),
        recent_configuration: Default::default(),
        histories: Default::default(),
        idle: Default::default(),
        dialer,
        connection,
    }))))
}

struct RabbitMq(Arc<Cluster>);

#[async_trait]
impl Broker for RabbitMq {
    fn kind(&self) -> BrokerKind {
        BrokerKind::RabbitMq
    }

    fn identity(&self) -> String {
        self.0.dialer.identity()
    }

    fn is_read_only(&self) -> bool {
        self.0.read_only
    }

    async fn cluster(&self) -> Result<String> {
        let name = self.0.connection.cluster_name().unwrap_or_default();
        Ok(cluster_name::shared(&name, self.0.management.nodes().await))
    }

    /// Each batch's removal is a transaction, which is costly for the broker.
    fn batch_size(&self) -> usize {
        500
    }

    async fn list(&self) -> Result<Listing> {
        self.0.list().await
    }

    async fn queues(&self) -> Result<Vec<String>> {
        Ok(self.0.recent_configuration().await?.queues.keys().cloned().collect())
    }

    async fn role(&self, name: &str) -> Result<Role> {
        self.0.role(name).await
    }

    async fn describe(&self, dlq: &str) -> Result<Dlq> {
        self.0.describe(dlq).await
    }

    async fn dlq_name(&self, dlq: &str) -> Result<String> {
        let (count, _) = self.0.look_up(dlq).await;
        count.map(|_| dlq.to_owned()).map_err(|error| self.0.count_failure("read", dlq, &error))
    }

    async fn dlq_of(&self, group: &str) -> Result<String> {
        self.0.dlq_of(group).await
    }

    async fn scan(&self, dlq: &str, options: ScanOptions) -> Result<Box<dyn Scan>> {
        scan::open(self.0.clone(), dlq, options).await
    }

    async fn sink(&self, options: SinkOptions) -> Result<Box<dyn Sink>> {
        sink::open(self.0.clone(), options).await
    }

    async fn load(&self, target: &str) -> Result<Load> {
        self.0.load(target).await
    }

    async fn watch(&self, target: &str) -> Result<Box<dyn Watch>> {
        watch::open(self.0.clone(), target).await
    }

    fn admin(&self) -> Result<&dyn Admin> {
        Ok(self)
    }

    async fn close(&self) {
        tokio::join!(self.0.connection.close(), self.0.idle.close());
    }
}

#[async_trait]
impl Admin for RabbitMq {
    async fn configuration(&self) -> Result<Configuration> {
        let mut configuration = self.0.configuration().await?;
        for entry in &self.0.declared_dlqs {
            let names = entry.matcher()?;
            let declared = configuration.queues.keys().filter(|name| names.is_match(name));
            configuration.declared_dlqs.extend(declared.cloned());
        }
        Ok(Configuration::RabbitMq(Box::new(configuration)))
    }

    async fn plan_setup(&self, request: &SetupRequest) -> Result<Vec<Change>> {
        setup::plan(&self.0, request).await
    }
}
