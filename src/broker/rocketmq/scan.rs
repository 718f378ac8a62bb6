//! One pass over a DLQ's log. It commits no offset and holds nothing.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::join_all;
use tokio::sync::Mutex;

use super::cluster::Cluster;
use super::convert::Origin;
use super::discover::{Extent, Survey, verdict};
use super::errors;
use super::locate::Locator;
use super::names::Group;
use super::reader::LogReader;
use super::remoting::QueueData;
use crate::broker::{Batch, BatchRoom, Receipt, Scan, ScanInfo, ScanOptions, Step};
use crate::error::{Error, Result};

/// Every broker has this group, so pulling as it creates nothing.
const BUILT_IN_GROUP: &str = "TOOLS_CONSUMER";

pub struct LogScan {
    cluster: Arc<Cluster>,
    origin: Origin,
    expected: u64,
    batch_size: usize,
    /// Where each queue ended when the scan began, by broker name and queue id.
    ends: HashMap<(String, u32), u64>,
    /// Brokers that did not answer then, so that what they hold is not known to be new.
    unsurveyed: Vec<String>,
    progress: Mutex<(LogReader, Receipt)>,
}

impl LogScan {
    pub async fn open(cluster: Arc<Cluster>, group: Group, options: ScanOptions) -> Result<Self> {
        let topic = group.dlq();
        let parts = cluster.dlq_route(&group).await?;
        if let Some(part) = parts.iter().find(|part| part.queues.perm & QueueData::READ == 0) {
            return Err(errors::write_only(&group, &part.server));
        }
        let (departures, survey, configs) = tokio::join!(
            cluster.departures(),
            Survey::of(&topic, &parts),
            join_all(parts.iter().map(|part| part.server.config()))
        );
        let Survey { extents, gaps, .. } = survey.reached()?;
        let pull_group = pull_group(&cluster, &extents).await?;
        let locator = Locator { topic: &topic, pull_group: &pull_group, extents: &extents };
        let wanted = locator.narrow(&options.hints).await;
        let expected = wanted.iter().map(Extent::len).fold(0, u64::saturating_add);
        let mut reader = LogReader::new(topic.into(), pull_group, wanted, options.read_ahead);
        reader.gaps = [departures, &gaps].concat();
        let names = || parts.iter().map(|part| part.server.name.clone());
        let retentions = names().zip(configs.iter().map(|config| config.retention)).collect();
        let surveyed = |name: &String| extents.iter().any(|extent| extent.server.name == *name);
        Ok(Self {
            origin: Origin::new(cluster.namespace.clone(), group, retentions),
            cluster,
            expected,
            batch_size: options.batch_size,
            ends: extents.iter().map(|extent| (key(extent), extent.offsets.end)).collect(),
            unsurveyed: names().filter(|name| !surveyed(name)).collect(),
            progress: Mutex::new((reader, Receipt(0))),
        })
    }
}

fn key(extent: &Extent) -> (String, u32) {
    (extent.server.name.clone(), extent.queue)
}

/// A broker would create a misspelt group on the first pull.
async fn pull_group(cluster: &Cluster, extents: &[Extent]) -> Result<String> {
    let Some(name) = &cluster.options.pull_group else {
        return Ok(BUILT_IN_GROUP.into());
    };
    let group = cluster.namespace.group(name);
    for Extent { server, .. } in extents {
        let exists = match server.groups().await {
            Ok(groups) => groups.contains_key(&group.0),
            Err(_) => !cluster.route(&group.retry_topic()).await?.is_empty(),
        };
        if !exists {
            return Err(Error::usage(format!(
                "cannot read as {:?}: {server} has no such group",
                group.0
            ))
            .hint("--pull-group must name a consumer group that exists"));
        }
    }
    Ok(group.0)
}

#[async_trait]
impl Scan for LogScan {
    fn info(&self) -> ScanInfo {
        ScanInfo {
            name: self.origin.dlq.clone(),
            expected: Some(self.expected),
            ..ScanInfo::default()
        }
    }

    async fn next(&self) -> Result<Step> {
        let (reader, receipt) = &mut *self.progress.lock().await;
        let (mut batch, mut room) = (Batch::default(), BatchRoom::new(self.batch_size));
        while !room.is_full()
            && let Some(entry) = reader.next().await?
        {
            receipt.0 += 1;
            let read = self.origin.read(entry, *receipt);
            room.take(read.as_ref().map_or(0, |held| held.letter.weight()));
            match read {
                Ok(held) => batch.letters.push(held),
                Err(damaged) => batch.damaged.push(damaged),
            }
        }
        if !batch.letters.is_empty() || !batch.damaged.is_empty() {
            return Ok(Step::Batch(batch));
        }
        let mut gaps = reader.gaps.clone();
        if reader.vanished > 0 {
            let why = format!(
                "the broker deleted {} dead letters before they were read",
                reader.vanished
            );
            gaps.push(
                Error::failed(why).hint("export more often than the broker's fileReservedTime"),
            );
        }
        Ok(Step::End(verdict(&gaps)))
    }

    async fn arrivals(&self) -> Result<u64> {
        // The route is asked again, since a broker creates its part of the DLQ on first use.
        let mut parts = self.cluster.route(&self.origin.dlq).await?;
        if parts.is_empty() && !self.ends.is_empty() {
            return Err(Error::failed(format!(
                "cannot watch {:?}: its brokers have left",
                self.origin.dlq
            )));
        }
        parts.retain(|part| !self.unsurveyed.contains(&part.server.name));
        let survey = Survey::of(&self.origin.dlq, &parts).await.reached()?;
        let added = survey.extents.iter().map(|extent| {
            extent.offsets.end.saturating_sub(self.ends.get(&key(extent)).copied().unwrap_or(0))
        });
        Ok(added.fold(0, u64::saturating_add))
    }

    async fn close(&self) -> Result<()> {
        Ok(())
    }
}
