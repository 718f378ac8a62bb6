//! Finding dead-letter topics: by their names, and by the settings of share groups.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::config::SHARE_DLQ;
use super::errors::some_of;
use super::lookup::{Cluster, Config, Groups, Position, Resource, Topic};
use super::names::{is_retry, source_of};
use super::scan::span;
use crate::broker::naming::{has_sure_word, names_a_dlq};
use crate::broker::{Dlq, Listing, Role, UnknownDepth, Verdict};
use crate::error::{Error, Result};

/// A glob asks about each of its matches in turn, and one map serves them all.
const FRESH_FOR: Duration = Duration::from_secs(2);

pub struct Catalog {
    cluster: Arc<Cluster>,
    map: Mutex<Option<(Instant, Arc<Map>)>>,
}

pub struct Map {
    pub topics: BTreeMap<String, Topic>,
    pub groups: Groups,
    pub dlqs: BTreeMap<String, Link>,
}

/// Whose dead letters a topic is for.
#[derive(Default)]
pub struct Link {
    pub source: Option<String>,
    groups: BTreeSet<String>,
    pub is_guess: bool,
}

impl Map {
    pub async fn draw(cluster: &Cluster) -> Result<Self> {
        let (topics, mut groups) = tokio::join!(cluster.topics(), Groups::survey(cluster));
        let topics = BTreeMap::from_iter(topics?.into_iter().map(|it| (it.name.clone(), it)));
        let mut dlqs = BTreeMap::new();
        for name in topics.keys().filter(|name| names_a_dlq(name)) {
            let source = source_of(name, |it| topics.contains_key(it));
            let is_read = groups.readers(name).next().is_some() || !groups.doubts.is_empty();
            let failing = match source {
                Some((_, Some(group))) => [group.to_owned()].into(),
                Some((topic, None)) => groups.readers(topic).map(|it| it.name.clone()).collect(),
                // An event such as `payment.failed` has a topic with readers.
                None if is_read && !has_sure_word(name) => continue,
                None => BTreeSet::new(),
            };
            let names_group = matches!(source, Some((_, Some(_))));
            let is_guess = !has_sure_word(name) && !names_group && (source.is_none() || is_read);
            let source = source.map(|(topic, _)| topic.to_owned());
            dlqs.insert(name.clone(), Link { source, groups: failing, is_guess });
        }
        let shares = Vec::from_iter(groups.all.iter().filter(|it| it.is_share).map(|it| &*it.name));
        for (group, config) in cluster.configs(Resource::Group, &shares).await {
            let config = config.unwrap_or_else(|error| {
                groups.doubts.push(format!("cannot read the settings of {group:?}: {error}"));
                Config::default()
            });
            let dlq = config.get(SHARE_DLQ);
            if let Some(dlq) = dlq.filter(|dlq| topics.contains_key(*dlq)) {
                dlqs.values_mut().for_each(|link| _ = link.groups.remove(&group));
                let link = dlqs.entry(dlq.to_owned()).or_default();
                link.groups.insert(group);
                link.is_guess = false;
            }
        }
        Ok(Self { topics, groups, dlqs })
    }
}

impl Catalog {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, map: Mutex::default() }
    }

    async fn map(&self) -> Result<Arc<Map>> {
        let mut kept = self.map.lock().await;
        if let Some((_, map)) = kept.as_ref().filter(|(at, _)| at.elapsed() < FRESH_FOR) {
            return Ok(map.clone());
        }
        let map = Arc::new(Map::draw(&self.cluster).await?);
        Ok(kept.insert((Instant::now(), map)).1.clone())
    }

    pub async fn list(&self) -> Result<Listing> {
        let map = self.map().await?;
        let topics = Vec::from_iter(map.dlqs.keys().map(|name| map.topics[name].clone()));
        let dlqs = self.measure(&map, &topics).await;
        let uncounted = dlqs.iter().filter_map(|dlq| {
            let why = &dlq.unknown_depth.as_ref()?.why;
            Some(Error::failed(format!("cannot count {:?}: {why}", dlq.name)))
        });
        let unseen = map.groups.doubts.first().map(|doubt| {
            Error::failed(format!("there may be more dead-letter topics: {doubt}"))
                .hint("see to that, or name each topic")
        });
        let verdict = Verdict::of_gaps(&Vec::from_iter(uncounted.chain(unseen)));
        Ok(Listing { dlqs, verdict })
    }

    pub async fn describe(&self, name: &str) -> Result<Dlq> {
        let (topic, map) = tokio::try_join!(self.cluster.existing_topic(name), self.map())?;
        Ok(self.measure(&map, &[topic]).await.remove(0))
    }

    async fn measure(&self, map: &Map, topics: &[Topic]) -> Vec<Dlq> {
        let (cluster, names) = (&self.cluster, Vec::from_iter(topics.iter().map(|it| &*it.name)));
        let (extents, oldest, configs) = tokio::join!(
            cluster.extents(topics),
            cluster.offsets(topics, Position::Oldest),
            cluster.configs(Resource::Topic, &names)
        );
        let measure = |topic: &Topic| {
            let (mut depth, mut why, mut times) = (0, None, Vec::new());
            for place in topic.places() {
                match &extents[&place] {
                    Ok(extent) if extent.is_empty() => {}
                    Ok(extent) => {
                        depth += span(extent);
                        times.push(
                            oldest[&place].as_ref().ok().map(|(_, at)| *at).filter(|at| *at >= 0),
                        );
                    }
                    Err(error) => why = Some(format!("partition {}: {error}", place.1)),
                }
            }
            let config = configs.get(&topic.name).and_then(|it| it.as_ref().ok());
            // An unknown time sorts first, and so makes the oldest unknown.
            let oldest_at = times.into_iter().min().flatten().filter(|_| why.is_none());
            let max_age = config.filter(|it| !it.may_drop_early()).and_then(Config::max_age);
            let link = map.dlqs.get(&topic.name);
            Dlq {
                may_be_sampled: false,
                name: topic.name.clone(),
                kind: if config.is_some_and(Config::is_compacted) { "compacted" } else { "topic" }
                    .into(),
                depth: why.is_none().then_some(depth),
                unknown_depth: why.map(|why| UnknownDepth { at_least: depth, why }),
                groups: link.map(|it| it.groups.iter().cloned().collect()).unwrap_or_default(),
                is_guess: link.is_none_or(|it| it.is_guess),
                retention: config.map(Config::retention).unwrap_or_default(),
                may_have_own_ttls: false,
                oldest_at,
                next_expiry: oldest_at.zip(max_age).and_then(|(at, age)| at.checked_add(age)),
            }
        };
        topics.iter().map(measure).collect()
    }

    pub async fn role(&self, name: &str) -> Result<Role> {
        if has_sure_word(name) {
            return Ok(Role::Dlq);
        }
        let map = self.map().await?;
        let dlq = map.dlqs.iter().find(|(_, link)| link.source.as_deref() == Some(name));
        let may_be_read =
            map.groups.readers(name).next().is_some() || !map.groups.doubts.is_empty();
        Ok(match map.dlqs.contains_key(name) {
            false if dlq.is_some() || may_be_read || is_retry(name) => {
                Role::Work { dlq: dlq.map(|(name, _)| name.clone()) }
            }
            _ => Role::Dlq,
        })
    }

    /// `--to` may name a topic in place of a group, so this takes either.
    pub async fn dlq_of(&self, group: &str) -> Result<String> {
        let map = self.map().await?;
        let with = |is_it: &dyn Fn(&Link) -> bool| {
            Vec::from_iter(map.dlqs.iter().filter(|(_, link)| is_it(link)).map(|(name, _)| &**name))
        };
        let mut found = with(&|link| link.groups.contains(group));
        if found.is_empty() {
            found = with(&|link| link.source.as_deref() == Some(group));
        }
        let why = match (&found[..], map.groups.get(group), map.groups.doubts.first()) {
            ([only], ..) => return Ok((*only).to_owned()),
            ([], None, None) => "there is no such group".into(),
            ([], _, Some(doubt)) => doubt.clone(),
            ([], Some(_), None) => "no topic is named as the DLQ of one that it reads".into(),
            _ => format!("it may be any of {}", some_of(found)),
        };
        Err(Error::usage(format!("cannot find the DLQ of {group:?}: {why}"))
            .hint("name the dead-letter topic beside --group, or add it to a profile's `dlqs`"))
    }
}
