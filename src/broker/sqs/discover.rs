//! Finding queues, and who dead-letters to whom.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use aws_sdk_sqs::config::interceptors::BeforeDeserializationInterceptorContextRef;
use aws_sdk_sqs::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_sqs::error::BoxError;
use aws_sdk_sqs::types::QueueAttributeName;
use futures_util::{StreamExt, stream};

use super::batch::Answer;
use super::client::Api;
use super::config::{Configuration, Queue};
use super::errors::{Failure, Kind, retrying};
use super::names::{QueueRef, last_part};
use crate::broker::{Dlq, Listing, Retention, Verdict};
use crate::error::{Error, Result};
use crate::model::Millis;

/// Without a page size, SQS stops at this many and gives no token for the rest.
const PAGE: i32 = 1000;
const LOOKUPS_AT_ONCE: usize = 32;

impl Api {
    /// Returns the queue that a user named, which must exist.
    pub async fn queue(&self, text: &str) -> Result<Queue> {
        // A server may call itself by another name than the one that reaches it.
        if self.urls.lock().await.values().any(|url| url == text) {
            return self.settings(text).await.map_err(|it| self.unreadable(last_part(text), &it));
        }
        let wanted = self.reachable(text)?;
        self.lookup(&wanted).await.map_err(|failure| self.unreadable(&wanted.name, &failure))
    }

    /// Returns `None` if there is no such queue.
    pub async fn find(&self, wanted: &QueueRef) -> Result<Option<Queue>> {
        match self.lookup(wanted).await {
            Ok(queue) => Ok(Some(queue)),
            Err(failure) if failure.kind == Kind::NoSuchQueue => Ok(None),
            Err(failure) => Err(self.unreadable(&wanted.name, &failure)),
        }
    }

    /// Refuses an address that this connection would take for another queue of the same name.
    pub fn reachable(&self, text: &str) -> Result<QueueRef> {
        let wanted = QueueRef::parse(text)?;
        let name = &wanted.name;
        // A configured endpoint stands in for any server, as it does for the AWS CLI.
        let stands_in = self.endpoint.is_some() && self.adopted.is_none();
        let (place, hint) = match (&wanted.endpoint, &wanted.region) {
            (server, _) if text.contains("://") && !stands_in && *server != self.adopted => {
                (format!("at {}", server.as_deref().unwrap_or("AWS")), "sqs://")
            }
            (None, Some(region)) if *region != self.region => {
                (format!("in {region}"), "sqs://REGION")
            }
            _ => return Ok(wanted),
        };
        let here = self.adopted.as_ref().unwrap_or(&self.region);
        Err(Error::usage(format!("queue {name:?} is {place}, but this connection is to {here}"))
            .hint(format_args!("use -b {hint}, or for a target --to-broker {hint}")))
    }

    pub fn unreadable(&self, name: &str, failure: &Failure) -> Error {
        failure.error(format_args!("open queue {name:?} {}", self.place()))
    }

    async fn lookup(&self, wanted: &QueueRef) -> Answer<Queue> {
        self.settings(&self.url_of(wanted).await?).await
    }

    pub async fn url_of(&self, wanted: &QueueRef) -> Answer<String> {
        let key = (wanted.account.clone().or(self.account.clone()), wanted.name.clone());
        if let Some(url) = self.urls.lock().await.get(&key) {
            return Ok(url.clone());
        }
        let request = self.client.get_queue_url().queue_name(&wanted.name);
        let request = request.set_queue_owner_aws_account_id(key.0.clone());
        let url = retrying(|| request.clone().send()).await?.queue_url;
        let url = url.ok_or_else(|| Failure::new(Kind::Invalid, "the reply holds no queue URL"))?;
        self.urls.lock().await.insert(key, url.clone());
        Ok(url)
    }

    pub async fn settings(&self, url: &str) -> Answer<Queue> {
        Ok(self.dated_settings(url).await?.0)
    }

    /// Returns the queue's settings, and the second in which the server answered by its own clock.
    pub async fn dated_settings(&self, url: &str) -> Answer<(Queue, Option<Millis>)> {
        let request = self.client.get_queue_attributes().queue_url(url);
        let request = request.attribute_names(QueueAttributeName::All);
        let date = ServerDate::default();
        let reply =
            retrying(|| request.clone().customize().interceptor(date.clone()).send()).await?;
        let attributes = reply.attributes.iter().flatten();
        let attributes = attributes.map(|(name, value)| (name.as_str(), value.as_str())).collect();
        Ok((Queue::from_attributes(url, &attributes), date.0.get().copied()))
    }

    /// Returns the queues whose redrive policy names this one; none where the server will not say.
    pub async fn sources(&self, url: &str) -> Answer<Vec<String>> {
        let request = self.client.list_dead_letter_source_queues().queue_url(url).max_results(PAGE);
        let urls = pages(|token| {
            let reply = request.clone().set_next_token(token).send();
            async { Ok(reply.await.map(|page| (page.queue_urls, page.next_token))?) }
        });
        match urls.await {
            Ok(urls) => Ok(urls.iter().map(|url| last_part(url).to_owned()).collect()),
            Err(failure) if matches!(failure.kind, Kind::Denied | Kind::Invalid) => {
                tracing::debug!("cannot list the sources of {url}: {}", failure.cause);
                Ok(Vec::new())
            }
            Err(failure) => Err(failure),
        }
    }

    pub async fn describe(&self, dlq: &str) -> Result<Dlq> {
        let queue = self.queue(dlq).await?;
        Ok(as_dlq(&queue, self.groups_of(&queue).await?))
    }

    /// Some emulators do not list sources, or miss those whose policy was set after creation.
    pub async fn groups_of(&self, dlq: &Queue) -> Result<Vec<String>> {
        let listed = self.sources(&dlq.url).await.map_err(|it| self.unreadable(&dlq.name, &it))?;
        if !listed.is_empty() || self.endpoint.is_none() {
            return Ok(listed);
        }
        let everything = self.configuration().await.unwrap_or_default();
        let sources = everything.sources_by_dlq().remove(&*dlq.name).unwrap_or_default();
        Ok(sources.into_iter().map(|source| source.name.clone()).collect())
    }

    pub async fn dlq_of(&self, group: &str) -> Result<String> {
        let Queue { name, redrive, .. } = self.queue(group).await?;
        redrive.map(|redrive| redrive.dlq().to_owned()).ok_or_else(|| {
            Error::failed(format!("cannot find the DLQ of {name:?}: it has no redrive policy"))
                .hint(format_args!("`dlqctl setup {name}` gives it one"))
        })
    }

    /// SQS has no call for the settings of several queues.
    pub async fn configuration(&self) -> Result<Configuration> {
        let request = self.client.list_queues().max_results(PAGE);
        let urls = pages(|token| {
            let reply = request.clone().set_next_token(token).send();
            async {
                Ok(reply
                    .await
                    .map(|page| (page.queue_urls.unwrap_or_default(), page.next_token))?)
            }
        });
        let doing = format!("list the queues {}", self.place());
        let urls = urls.await.map_err(|failure| failure.error(&doing))?;
        let mut found = Configuration::default();
        let read = |url: String| async move { (last_part(&url).into(), self.settings(&url).await) };
        let mut answers = stream::iter(urls).map(read).buffer_unordered(LOOKUPS_AT_ONCE);
        while let Some((name, answer)) = answers.next().await {
            found.add(name, answer).map_err(|failure| failure.error(&doing))?;
        }
        // A new queue can be missing from the list for a minute.
        for dlq in found.unlisted_dlqs() {
            let answer = self.lookup(&QueueRef::named(&dlq)).await;
            found.add(dlq, answer).map_err(|failure| failure.error(&doing))?;
        }
        found.queues.sort_by(|one, other| one.name.cmp(&other.name));
        found.unreadable.sort();
        Ok(found)
    }
}

impl Configuration {
    fn add(&mut self, name: String, answer: Answer<Queue>) -> Answer<()> {
        match answer {
            Ok(queue) => self.queues.push(queue),
            Err(Failure { kind: Kind::NoSuchQueue, .. }) => {}
            Err(Failure { kind: Kind::Denied | Kind::Invalid, cause }) => {
                self.unreadable.push((name, cause));
            }
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    fn unlisted_dlqs(&self) -> Vec<String> {
        let mut dlqs: BTreeSet<&str> = self.sources_by_dlq().into_keys().collect();
        let unreadable = self.unreadable.iter().map(|(name, _)| name);
        for name in self.queues.iter().map(|queue| &queue.name).chain(unreadable) {
            dlqs.remove(name.as_str());
        }
        dlqs.into_iter().map(str::to_owned).collect()
    }

    /// Groups the queues by the DLQ that their redrive policies name, whether or not such a queue
    /// exists.
    pub fn sources_by_dlq(&self) -> BTreeMap<&str, Vec<&Queue>> {
        let mut sources: BTreeMap<&str, Vec<&Queue>> = BTreeMap::new();
        for queue in &self.queues {
            if let Some(redrive) = &queue.redrive {
                sources.entry(redrive.dlq()).or_default().push(queue);
            }
        }
        sources
    }

    pub(super) fn listing(&self) -> Listing {
        let sources = self.sources_by_dlq();
        let dlqs = self.queues.iter().filter_map(|queue| {
            let groups = sources.get(queue.name.as_str())?.iter().map(|source| source.name.clone());
            Some(as_dlq(queue, groups.collect()))
        });
        let verdict = match &self.unreadable[..] {
            [] => Verdict::Complete,
            [(name, cause), ..] => Verdict::incomplete(
                format!(
                    "the settings of {} queues could not be read, such as {name:?}: {cause}",
                    self.unreadable.len()
                ),
                "grant sqs:GetQueueAttributes on them",
            ),
        };
        Listing { dlqs: dlqs.collect(), verdict }
    }
}

fn as_dlq(queue: &Queue, groups: Vec<String>) -> Dlq {
    Dlq {
        name: queue.name.clone(),
        kind: queue.kind().to_owned(),
        depth: queue.depth(),
        unknown_depth: None,
        groups,
        retention: queue.retention.map_or(Retention::Unknown, Retention::For),
        // Only CloudWatch knows the oldest message without taking it.
        oldest_at: None,
        next_expiry: None,
    }
}

/// Returns every URL of a paged list, once and in order.
async fn pages<F: Future<Output = Answer<(Vec<String>, Option<String>)>>>(
    page: impl Fn(Option<String>) -> F,
) -> Answer<BTreeSet<String>> {
    let (mut all, mut token) = (BTreeSet::new(), None);
    loop {
        let (urls, next) = retrying(|| page(token.clone())).await?;
        all.extend(urls);
        if next.as_deref().is_none_or(str::is_empty) || next == token {
            return Ok(all);
        }
        token = next;
    }
}

/// Keeps the `Date` header of a successful reply.
#[derive(Debug, Clone, Default)]
struct ServerDate(Arc<OnceLock<Millis>>);

impl Intercept for ServerDate {
    fn name(&self) -> &'static str {
        "ServerDate"
    }

    fn read_after_transmit(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let reply = context.response();
        let header = reply.headers().get("date").filter(|_| reply.status().is_success());
        let parser = jiff::fmt::rfc2822::DateTimeParser::new();
        if let Some(date) = header.and_then(|date| parser.parse_timestamp(date).ok()) {
            self.0.get_or_init(|| date.as_millisecond());
        }
        Ok(())
    }
}
