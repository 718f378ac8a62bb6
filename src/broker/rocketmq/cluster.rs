//! Connections to the name servers and brokers, and what they say about topics and groups.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{Instant, timeout_at};

use super::known_brokers::KnownBrokers;
use super::names::{Group, Namespace};
use super::remoting::{
    BrokerConfig, BrokerData, Connection, Credentials, Dialer, Fault, GroupConfig, QueueData, Reply,
};
use super::{RocketMqOptions, errors};
use crate::broker::dial::Transport;
use crate::broker::{CONNECT_TIMEOUT, REPLY_TIMEOUT, Settings};
use crate::error::{Error, Result};

const NAME_SERVER_PORT: u16 = 9876;
/// Name servers answer from memory.
const NAME_SERVER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long the other name servers get once one has answered.
const GRACE: Duration = Duration::from_secs(3);

pub struct Cluster {
    pub namespace: Namespace,
    pub options: RocketMqOptions,
    /// The name servers' addresses, sorted.
    pub addresses: Vec<String>,
    /// The group behind each retry topic that a sink has chosen, which its name does not always
    /// tell.
    pub retry_groups: Mutex<HashMap<String, Group>>,
    name_servers: Mutex<Vec<Arc<Server>>>,
    brokers: Mutex<HashMap<String, Arc<Server>>>,
    known_brokers: Option<KnownBrokers>,
    departures: OnceCell<Vec<Error>>,
    dialer: Dialer,
}

/// A broker or a name server.
pub struct Server {
    pub name: String,
    pub address: String,
    /// This is false for a replica that stands in for an absent master.
    pub is_master: bool,
    dialer: Dialer,
    connection: Mutex<Option<Reply<Arc<Connection>>>>,
    config: OnceCell<BrokerConfig>,
    groups: OnceCell<BTreeMap<String, GroupConfig>>,
}

/// A topic's queues on one broker.
#[derive(Clone)]
pub struct Part {
    pub server: Arc<Server>,
    pub queues: QueueData,
}

impl Server {
    fn new(name: &str, address: &str, is_master: bool, dialer: Dialer) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            address: address.into(),
            is_master,
            dialer,
            connection: Mutex::default(),
            config: OnceCell::new(),
            groups: OnceCell::new(),
        })
    }

    /// Reconnects if need be. A server that has cost one timeout is not waited for again.
    pub async fn connection(&self) -> Reply<Arc<Connection>> {
        let mut slot = self.connection.lock().await;
        if let Some(known) = slot.clone() {
            let connection = known?;
            match connection.fault() {
                None => return Ok(connection),
                Some(silent @ Fault::Silent(_)) => {
                    return Err(Fault::Unreachable(silent.to_string()));
                }
                Some(_) => {}
            }
        }
        let start = Instant::now();
        let dialed = self.dialer.dial(&self.address).await.map(Arc::new);
        if dialed.is_ok() || start.elapsed() >= CONNECT_TIMEOUT {
            *slot = Some(dialed.clone());
        }
        dialed
    }

    /// Asks something that is safe to ask again, and does so if the broker is busy or the line
    /// drops.
    pub async fn ask<T, F>(&self, request: impl Fn(Arc<Connection>) -> F) -> Reply<T>
    where
        F: Future<Output = Reply<T>>,
    {
        use backon::Retryable;
        let delays = backon::ExponentialBuilder::new().with_min_delay(Duration::from_millis(50));
        (|| async { request(self.connection().await?).await })
            .retry(delays.with_max_times(4))
            .when(|fault| fault.is_busy() || matches!(fault, Fault::Lost(_)))
            .await
    }

    /// Returns the broker's settings. They are all unknown if the account may not read them.
    pub async fn config(&self) -> BrokerConfig {
        let read = || async {
            let reply = self.ask(|c| async move { c.config().await }).await;
            // Only a refusal would be the same next time.
            reply.or_else(|fault| fault.code().map(|_| BrokerConfig::default()).ok_or(fault))
        };
        self.config.get_or_try_init(read).await.copied().unwrap_or_default()
    }

    /// Returns the broker's groups as they were when first asked for.
    pub async fn groups(&self) -> Reply<&BTreeMap<String, GroupConfig>> {
        self.groups.get_or_try_init(|| self.current_groups()).await
    }

    pub async fn current_groups(&self) -> Reply<BTreeMap<String, GroupConfig>> {
        self.ask(|c| async move { c.groups().await }).await
    }
}

impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "broker {} ({})", self.name, self.address)
    }
}

impl Cluster {
    pub async fn connect(settings: &Settings) -> Result<Self> {
        let dialer = dialer(settings)?;
        let endpoints = settings.address.endpoints(NAME_SERVER_PORT).into_iter();
        let mut addresses: Vec<_> = endpoints
            .map(|(host, port)| match host.contains(':') {
                true => format!("[{host}]:{port}"),
                false => format!("{host}:{port}"),
            })
            .collect();
        addresses.sort();
        addresses.dedup();
        let hasty = Dialer { reply_timeout: NAME_SERVER_TIMEOUT, ..dialer.clone() };
        let servers = addresses.iter().map(|address| Server::new("", address, true, hasty.clone()));
        let cluster = Self {
            namespace: Namespace(settings.address.path.clone().unwrap_or_default()),
            options: settings.options.rocketmq.clone(),
            name_servers: Mutex::new(servers.collect()),
            known_brokers: settings
                .state_dir
                .as_deref()
                .map(|state| KnownBrokers::new(state, &addresses)),
            departures: OnceCell::new(),
            addresses,
            retry_groups: Mutex::default(),
            brokers: Mutex::default(),
            dialer,
        };
        let (reached, named) =
            (cluster.ask_name_servers(|_| async { Ok(()) }).await?.len(), cluster.addresses.len());
        if reached < named {
            tracing::warn!("only {reached} of {named} name servers answered");
        }
        Ok(cluster)
    }

    /// Asks every name server and returns every answer, since name servers share nothing and a
    /// restarted one knows only some brokers.
    async fn ask_name_servers<T, F>(&self, request: impl Fn(Arc<Connection>) -> F) -> Result<Vec<T>>
    where
        F: Future<Output = Reply<T>>,
    {
        let servers = self.name_servers.lock().await.clone();
        let mut pending = FuturesUnordered::new();
        for server in servers {
            let request = &request;
            pending.push(async move { (server.ask(request).await, server) });
        }
        let (mut answers, mut prompt, mut failure) = (Vec::new(), Vec::new(), None);
        let mut deadline = Instant::now() + Duration::from_hours(1);
        while let Ok(Some((reply, server))) = timeout_at(deadline, pending.next()).await {
            match reply {
                Ok(answer) => {
                    answers.push(answer);
                    deadline = deadline.min(Instant::now() + GRACE);
                }
                Err(fault) => failure = Some(fault),
            }
            prompt.push(server);
        }
        if !pending.is_empty() {
            *self.name_servers.lock().await = prompt;
        }
        match failure {
            Some(fault) if answers.is_empty() => {
                Err(errors::on_name_servers(&self.addresses, &fault))
            }
            _ => Ok(answers),
        }
    }

    /// Returns one server for each name, in the order of the names: the master if anyone knows of
    /// it.
    async fn servers(&self, brokers: Vec<BrokerData>) -> Vec<Arc<Server>> {
        let mut merged = BTreeMap::<String, BTreeMap<i64, String>>::new();
        for broker in brokers {
            merged.entry(broker.broker_name).or_default().extend(broker.broker_addrs);
        }
        let mut known = self.brokers.lock().await;
        let chosen = merged.iter().filter_map(|(name, addresses)| {
            let (id, address) = addresses.get_key_value(&0).or(addresses.last_key_value())?;
            let new = || Server::new(name, address, *id == 0, self.dialer.clone());
            Some(known.entry(format!("{name} {id} {address}")).or_insert_with(new).clone())
        });
        chosen.collect()
    }

    /// Returns the topic's part on each broker, and no parts if no broker has the topic.
    pub async fn route(&self, topic: &str) -> Result<Vec<Part>> {
        if topic.is_empty() {
            return Ok(Vec::new());
        }
        let routes = self.ask_name_servers(|c| async move { c.route(topic).await }).await?;
        let (mut brokers, mut queues) = (Vec::new(), Vec::new());
        for route in routes {
            brokers.extend(route.broker_datas);
            queues.extend(route.queue_datas);
        }
        let parts = self.servers(brokers).await.into_iter().filter_map(|server| {
            let queues = queues.iter().find(|queues| queues.broker_name == server.name)?.clone();
            Some(Part { server, queues })
        });
        Ok(parts.collect())
    }

    pub async fn brokers(&self) -> Result<Vec<Arc<Server>>> {
        let tables = self.ask_name_servers(|c| async move { c.brokers().await }).await?;
        let servers =
            self.servers(tables.into_iter().flat_map(BTreeMap::into_values).collect()).await;
        if servers.is_empty() { Err(errors::no_brokers()) } else { Ok(servers) }
    }

    /// Returns an error for each broker that an earlier run met, and that no name server knows now.
    pub async fn departures(&self) -> &[Error] {
        let call_roll = || async {
            // A proxy does not relay this request.
            let (Some(known_brokers), Ok(brokers)) = (&self.known_brokers, self.brokers().await)
            else {
                return Vec::new();
            };
            known_brokers.missing(&brokers.iter().map(|server| &*server.name).collect::<Vec<_>>())
        };
        self.departures.get_or_init(call_roll).await
    }

    /// Returns the groups in the namespace that have a DLQ, by name.
    pub async fn groups_with_dlq(&self) -> Result<Vec<Group>> {
        let topics = self.ask_name_servers(|c| async move { c.topics().await }).await?.concat();
        if topics.is_empty() {
            return Err(errors::no_brokers());
        }
        let names = topics.iter().filter_map(|topic| topic.strip_prefix(super::names::DLQ_PREFIX));
        let mut groups: Vec<_> = names.map(|name| Group(name.into())).collect();
        groups.retain(|group| self.namespace.contains(group));
        groups.sort();
        groups.dedup();
        Ok(groups)
    }

    pub async fn has_group(&self, group: &Group) -> Result<bool> {
        if !self.route(&group.retry_topic()).await?.is_empty() {
            return Ok(true);
        }
        let brokers = self.brokers().await?;
        let tables = join_all(brokers.iter().map(|server| server.current_groups())).await;
        if tables.iter().flatten().any(|groups| groups.contains_key(&group.0)) {
            return Ok(true);
        }
        let what = format!("look for the consumer group {:?}", group.0);
        let failure =
            brokers.iter().zip(tables).find_map(|(server, table)| Some((server, table.err()?)));
        failure.map_or(Ok(false), |(server, fault)| Err(errors::on_broker(&what, server, &fault)))
    }

    /// Returns the DLQ's part on each broker. There are none for a group that has never had a dead
    /// letter, since brokers create DLQs on first use.
    pub async fn dlq_route(&self, group: &Group) -> Result<Vec<Part>> {
        let parts = self.route(&group.dlq()).await?;
        if parts.is_empty() && !self.has_group(group).await? {
            return Err(errors::no_such_group(group));
        }
        Ok(parts)
    }
}

fn dialer(settings: &Settings) -> Result<Dialer> {
    let address = &settings.address;
    let credentials = match (&address.user, &address.password) {
        (Some(key), Some(secret)) => Some(Credentials::new(key, secret.expose())),
        (None, None) => None,
        _ => {
            return Err(Error::usage("cannot use the broker URL: it has only one of the two keys")
                .hint("write rocketmq://ACCESS_KEY:SECRET_KEY@HOST"));
        }
    };
    Ok(Dialer {
        transport: Transport::new(settings)?,
        credentials,
        connect_timeout: CONNECT_TIMEOUT,
        reply_timeout: REPLY_TIMEOUT,
    })
}
