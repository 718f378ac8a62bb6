//! Following replayed messages in a target. The broker counts no acknowledgements, so the only
//! evidence is that none of them can be found, and that the queue has no other way out.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use tokio::time::Instant;

use super::client::Client;
use crate::broker::jms::Lookup;
use crate::broker::jms::config::{AddressSettings, Queue, limit};
use crate::broker::jms::discover::total_load;
use crate::broker::jms::layout::Layout;
use crate::broker::{Load, Progress, Watch};
use crate::error::Result;
use crate::model::STAMP_HEADER;
use crate::text::counted;

/// For a moment, a message that is rolled back is in none of the counts. So several searches in a row
/// must agree.
const CLEAN_SEARCHES: u32 = 4;
/// The broker lists held or scheduled messages all at once, and takes no filter for them.
const MOST_LISTED: i64 = 5000;

/// Names the queues through which the target's dead letters come back by themselves.
fn retry_names(layout: &Layout, queue: &Queue) -> Vec<String> {
    layout.retry_queues_of(queue).into_iter().flatten().map(|retry| retry.name.clone()).collect()
}

fn may_leave_node(client: &Client, queue: &Queue, settings: &AddressSettings) -> bool {
    client.is_clustered
        && queue.consumer_count == 0
        && limit(settings.redistribution_delay).is_some()
}

/// A queue's count includes the messages that consumers hold, and those that wait for a redelivery.
pub async fn load(client: &Client, layout: &Layout, target: &str) -> Result<Load> {
    let queue = client.queue(target).await?;
    let retries = client.queues(retry_names(layout, &queue)).await?;
    let settings = layout.settings(&queue.address);
    let stays = !settings.is_some_and(|settings| may_leave_node(client, &queue, settings));
    Ok(total_load(&[queue], &retries, stays))
}

pub struct QueueWatch {
    client: Arc<Client>,
    queue: Queue,
    settings: AddressSettings,
    retry_names: Vec<String>,
    opened_at: Instant,
    /// How a message may have left unseen.
    doubt: Option<String>,
    clean_searches: u32,
}

impl QueueWatch {
    pub async fn open(client: Arc<Client>, layout: &Layout, target: &str) -> Result<Self> {
        let queue = client.counted(&client.queue(target).await?).await?;
        let (settings, retry_names) =
            (client.settings(&queue.address).await?, retry_names(layout, &queue));
        let dlqs = client.dlqs_under(&settings).await?;
        let is_caught = dlqs.iter().any(|dlq| dlq.filter.is_empty())
            || layout.retry_queues_of(&queue).is_some();
        let doubt = (!is_caught && settings.attempts().is_some()).then(|| {
            format!("what dies in {target:?} may reach no DLQ, and HornetQ does not count it")
        });
        Ok(Self {
            client,
            queue,
            settings,
            retry_names,
            opened_at: Instant::now(),
            doubt,
            clean_searches: 0,
        })
    }

    /// Says where a replayed message is, or may be. The places are searched in the order that a
    /// message passes them.
    async fn find_replays(&self, now: &Queue) -> Result<Option<String>> {
        let (client, name) = (&self.client, &now.name);
        if now.message_count != 0 {
            let stamped = json!([format!("{STAMP_HEADER} IS NOT NULL")]);
            if client.is_paging(now).await?
                || client.on_queue::<i64>(name, "countMessages", stamped).await? > 0
            {
                let unattended =
                    if now.consumer_count == 0 { ", which has no consumer" } else { "" };
                let waiting = counted(now.visible(), "waits", "wait");
                return Ok(Some(format!("{waiting} in {name:?}{unattended}")));
            }
            for (counting, listing, [one, several], place) in [
                (
                    "getDeliveringCount",
                    "listDeliveringMessagesAsJSON",
                    ["is", "are"],
                    "held by the consumers of",
                ),
                (
                    "getScheduledCount",
                    "listScheduledMessagesAsJSON",
                    ["waits", "wait"],
                    "for a retry in",
                ),
            ] {
                if let Some(count) = self.may_list_a_replay(counting, listing).await? {
                    return Ok(Some(format!("{} {place} {name:?}", counted(count, one, several))));
                }
            }
        }
        let retries = client.queues(self.retry_names.clone()).await?;
        let occupied = retries.iter().find(|retry| retry.message_count != 0);
        Ok(occupied.map(|retry| {
            let waiting = counted(retry.message_count, "waits", "wait");
            format!("{waiting} for a retry in {:?}", retry.name)
        }))
    }

    /// Returns the count, unless the list has that many messages and no replay. 2.2 does not list what
    /// consumers hold, and no version lists what a prepared transaction holds.
    async fn may_list_a_replay(&self, counting: &str, listing: &str) -> Result<Option<i64>> {
        let (client, name) = (&self.client, &self.queue.name);
        let before = client.number(name, counting).await?;
        if !(1..=MOST_LISTED).contains(&before) {
            return Ok((before > 0).then_some(before));
        }
        let reply = client
            .try_call(&format!("core.queue.{name}"), listing, json!([]))
            .await?
            .result
            .unwrap_or_default();
        let (list, after) =
            (reply.as_str().unwrap_or_default(), client.number(name, counting).await?);
        let is_whole = list.matches("\"messageID\"").count() as i64 >= before.min(after);
        Ok((!is_whole || list.contains(STAMP_HEADER)).then_some(before))
    }

    fn other_way_out(&self, now: &Queue) -> Option<String> {
        let name = &now.name;
        let lifetime = self.settings.lifetime().map(Duration::from_millis);
        if now.id != self.queue.id {
            Some(format!("{name:?} was deleted meanwhile"))
        } else if lifetime.is_some_and(|lifetime| self.opened_at.elapsed() >= lifetime) {
            Some(format!("messages may have expired in {name:?}, which has an expiry-delay"))
        } else {
            may_leave_node(&self.client, now, &self.settings).then(|| {
                format!("messages for {name:?} may have gone to another node of the cluster")
            })
        }
    }
}

#[async_trait]
impl Watch for QueueWatch {
    async fn mark(&mut self) -> Result<()> {
        self.clean_searches = 0;
        Ok(())
    }

    async fn progress(&mut self) -> Result<Progress> {
        if self.clean_searches < CLEAN_SEARCHES {
            let now = self.client.counted(&self.queue).await?;
            self.doubt = self.doubt.take().or(self.other_way_out(&now));
            if let Some(place) = self.find_replays(&now).await? {
                self.clean_searches = 0;
                return Ok(Progress::Unfinished(place));
            }
            self.clean_searches += 1;
        }
        Ok(match &self.doubt {
            Some(doubt) => Progress::Unknown(doubt.clone()),
            None if self.clean_searches == CLEAN_SEARCHES => Progress::Finished,
            None => Progress::Unfinished(format!(
                "some may be on their way back to {:?}",
                self.queue.name
            )),
        })
    }
}
