//! DLQs that a profile declares, because discovery misses them.

use std::sync::Arc;

use async_trait::async_trait;
use globset::GlobMatcher;
use serde::Deserialize;

use super::globs::{add_matches, glob, is_glob};
use super::{
    Admin, Broker, Dlq, Listing, Load, Receipt, Role, Scan, ScanInfo, ScanOptions, Secured, Sink,
    SinkOptions, Step, Watch,
};
use crate::error::{Error, Result};
use crate::model::BrokerKind;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeclaredDlq {
    /// A queue's name, or a glob.
    pub name: String,
    /// The group of each dead letter there that does not name its own.
    pub group: Option<String>,
    /// These are jq programs, which give a dead letter's id, error, original topic and group.
    pub id: Option<String>,
    pub error: Option<String>,
    pub topic: Option<String>,
    pub group_from: Option<String>,
}

impl DeclaredDlq {
    /// Matches the names of the DLQs that this entry is about, also with no broker at hand.
    pub fn matcher(&self) -> Result<GlobMatcher> {
        match is_glob(&self.name) {
            true => glob(&self.name),
            // A queue's URL and its ARN both end in its name.
            false if self.name.starts_with("arn:") || self.name.contains("://") => {
                glob(&globset::escape(self.name.rsplit([':', '/']).next().unwrap_or_default()))
            }
            false => glob(&globset::escape(&self.name)),
        }
    }
}

/// A broker, with the DLQs that its profile declares.
pub(super) struct WithDeclared {
    broker: Arc<dyn Broker>,
    declared: Vec<(DeclaredDlq, GlobMatcher)>,
}

impl WithDeclared {
    pub fn new(broker: Arc<dyn Broker>, declared: &[DeclaredDlq]) -> Result<Self> {
        let with_glob = |dlq: &DeclaredDlq| {
            let pattern = match is_glob(&dlq.name) {
                true => dlq.name.clone(),
                false => globset::escape(&broker.group_name(&dlq.name)),
            };
            let group = dlq.group.as_deref().map(|group| broker.group_name(group));
            Ok((DeclaredDlq { group, ..dlq.clone() }, glob(&pattern)?))
        };
        Ok(Self { declared: declared.iter().map(with_glob).collect::<Result<_>>()?, broker })
    }

    fn group_of(&self, dlq: &str) -> Option<&String> {
        let entries = self.declared.iter().filter(|(_, glob)| glob.is_match(dlq));
        entries.filter_map(|(entry, _)| entry.group.as_ref()).next()
    }

    fn completed(&self, mut dlq: Dlq) -> Dlq {
        dlq.is_guess &= !self.declared.iter().any(|(_, glob)| glob.is_match(&dlq.name));
        let group = self.group_of(&dlq.name).filter(|group| !dlq.groups.contains(group));
        dlq.groups.extend(group.cloned());
        dlq
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods, reason = "a default would hide the adapter's own method")]
impl Broker for WithDeclared {
    async fn list(&self) -> Result<Listing> {
        let mut listing = self.broker.list().await?;
        for (entry, _) in self.declared.iter().filter(|(entry, _)| !is_glob(&entry.name)) {
            match self.broker.describe(&entry.name).await {
                Ok(dlq) => listing.add(dlq),
                Err(error) => listing.doubt(error.message, "mend it, or the profile's `dlqs`"),
            }
        }
        if self.declared.iter().any(|(entry, _)| is_glob(&entry.name)) {
            let matches = |name: &str| self.declared.iter().any(|(_, glob)| glob.is_match(name));
            add_matches(&*self.broker, &mut listing, matches).await?;
        }
        listing.dlqs = listing.dlqs.into_iter().map(|dlq| self.completed(dlq)).collect();
        Ok(listing)
    }

    /// A glob may match a work queue by accident, so only a whole name overrules the broker.
    async fn role(&self, name: &str) -> Result<Role> {
        let own_name = self.broker.group_name(name);
        if self.declared.iter().any(|(it, glob)| !is_glob(&it.name) && glob.is_match(&own_name)) {
            return Ok(Role::Dlq);
        }
        let is_declared_group =
            self.declared.iter().any(|(it, _)| it.group.as_ref() == Some(&own_name));
        Ok(match self.broker.role(name).await? {
            Role::Dlq | Role::Work { dlq: None }
                if is_declared_group && self.dlq_name(name).await? == own_name =>
            {
                Role::Work { dlq: self.dlq_of(name).await.ok() }
            }
            role => role,
        })
    }

    async fn describe(&self, dlq: &str) -> Result<Dlq> {
        Ok(self.completed(self.broker.describe(dlq).await?))
    }

    async fn dlq_of(&self, group: &str) -> Result<String> {
        let own_name = Some(self.broker.group_name(group));
        let Some((entry, glob)) = self.declared.iter().find(|(it, _)| it.group == own_name) else {
            return self.broker.dlq_of(group).await;
        };
        if !is_glob(&entry.name) {
            return self.broker.dlq_name(&entry.name).await;
        }
        let mut found = self.list().await?.dlqs.into_iter().filter(|it| glob.is_match(&it.name));
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only.name),
            _ => Err(Error::usage(format!(
                "cannot find the DLQ of {group:?}: the profile's {:?} matches none, or several",
                entry.name
            ))
            .hint("name the DLQ beside --group")),
        }
    }

    async fn scan(&self, dlq: &str, options: ScanOptions) -> Result<Box<dyn Scan>> {
        let scan = self.broker.scan(dlq, options).await?;
        Ok(match self.group_of(&scan.info().name) {
            Some(group) => Box::new(WithGroup { scan, group: group.clone() }),
            None => scan,
        })
    }

    fn kind(&self) -> BrokerKind {
        self.broker.kind()
    }

    fn identity(&self) -> String {
        self.broker.identity()
    }

    async fn account(&self, queue: &str) -> Result<Option<String>> {
        self.broker.account(queue).await
    }

    fn is_read_only(&self) -> bool {
        self.broker.is_read_only()
    }

    async fn cluster(&self) -> Result<String> {
        self.broker.cluster().await
    }

    async fn queues(&self) -> Result<Vec<String>> {
        self.broker.queues().await
    }

    fn may_overcount(&self) -> bool {
        self.broker.may_overcount()
    }

    async fn dlq_name(&self, dlq: &str) -> Result<String> {
        self.broker.dlq_name(dlq).await
    }

    fn group_name(&self, group: &str) -> String {
        self.broker.group_name(group)
    }

    fn is_retry_topic(&self, target: &str, topic: &str) -> bool {
        self.broker.is_retry_topic(target, topic)
    }

    fn batch_size(&self) -> usize {
        self.broker.batch_size()
    }

    async fn sink(&self, options: SinkOptions) -> Result<Box<dyn Sink>> {
        self.broker.sink(options).await
    }

    async fn load(&self, target: &str) -> Result<Load> {
        self.broker.load(target).await
    }

    async fn watch(&self, target: &str) -> Result<Box<dyn Watch>> {
        self.broker.watch(target).await
    }

    fn admin(&self) -> Result<&dyn Admin> {
        self.broker.admin()
    }

    async fn close(&self) {
        self.broker.close().await;
    }
}

/// A scan that gives the declared group to each dead letter that has none.
struct WithGroup {
    scan: Box<dyn Scan>,
    group: String,
}

#[async_trait]
#[deny(clippy::missing_trait_methods, reason = "a default would hide the adapter's own method")]
impl Scan for WithGroup {
    fn recycler(&self) -> super::Recycler {
        self.scan.recycler()
    }

    async fn next(&self) -> Result<Step> {
        let mut step = self.scan.next().await?;
        if let Step::Batch(batch) = &mut step {
            for held in &mut batch.letters {
                held.letter.group.get_or_insert_with(|| self.group.clone());
            }
        }
        Ok(step)
    }

    fn info(&self) -> ScanInfo {
        self.scan.info()
    }

    fn keep(&self, receipts: &[Receipt]) {
        self.scan.keep(receipts);
    }

    async fn remove(&self, secured: Secured) -> Result<Vec<(Receipt, String)>> {
        self.scan.remove(secured).await
    }

    fn why_it_stays(&self, receipt: Receipt) -> Option<String> {
        self.scan.why_it_stays(receipt)
    }

    async fn arrivals(&self) -> Result<u64> {
        self.scan.arrivals().await
    }

    async fn mover(&self, options: SinkOptions) -> Result<Option<Box<dyn Sink>>> {
        self.scan.mover(options).await
    }

    async fn close(&self) -> Result<()> {
        self.scan.close().await
    }
}
