//! Stopping a scan before the messages that it holds set off the broker's memory alarm.

use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::broker::Verdict;
use crate::broker::rabbitmq::cluster::Cluster;
use crate::broker::rabbitmq::topology::queue::QueueType;

/// What a scan may cost a broker that does not say how much memory it has.
const DEFAULT_BUDGET: u64 = 1024 << 20;
/// Less than this is never worth stopping for, so that small queues can be read during an alarm.
const NEGLIGIBLE: u64 = 32 << 20;
const REFRESH: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct Node {
    mem_used: Option<u64>,
    mem_limit: Option<u64>,
}

pub struct MemoryBudget {
    kind: QueueType,
    budget: Option<u64>,
    stated: bool,
    /// The broker did not say how much memory it has.
    is_default: bool,
    checked: Instant,
}

impl MemoryBudget {
    pub fn new(kind: QueueType, stated_mib: Option<u32>) -> Self {
        let budget = stated_mib.map(|mib| u64::from(mib) << 20);
        Self { kind, budget, stated: budget.is_some(), is_default: false, checked: Instant::now() }
    }

    /// The broker's figures lag by seconds, so this goes by an estimate and uses them as a
    /// backstop.
    pub async fn check(
        &mut self,
        cluster: &Cluster,
        kept: u64,
        mean_bytes: u64,
    ) -> Option<Verdict> {
        let cost = kept * cost_of_holding(self.kind, mean_bytes);
        if !self.stated {
            if cost < NEGLIGIBLE {
                return None;
            }
            if self.budget.is_none() || self.checked.elapsed() > REFRESH {
                let free = free_memory(cluster).await;
                self.is_default |= self.budget.or(free).is_none();
                let budget = *self.budget.get_or_insert(free.unwrap_or(DEFAULT_BUDGET));
                self.budget = Some(if free == Some(0) { 0 } else { budget });
                self.checked = Instant::now();
            }
        }
        let hint = match self.is_default {
            true => {
                "give the user the monitoring tag, which shows the broker's free memory, or raise --max-held"
            }
            false => {
                "drain the queue with `export --remove` and work on the archive, or raise --max-held"
            }
        };
        (cost > self.budget?).then(|| {
            Verdict::incomplete(
                format!(
                    "holding more than {kept} messages (about {} MiB) could set off the broker's \
                     memory alarm",
                    cost >> 20
                ),
                hint,
            )
        })
    }
}

/// Estimates what one held message costs the broker, its garbage included. A quorum queue keeps
/// bodies on disk, a classic queue in memory.
fn cost_of_holding(kind: QueueType, bytes: u64) -> u64 {
    match kind {
        QueueType::Quorum => 2048,
        _ => 8192 + 2 * bytes,
    }
}

/// Returns what the fullest node has left below nine tenths of its limit. It takes the monitoring
/// tag.
async fn free_memory(cluster: &Cluster) -> Option<u64> {
    let nodes: Vec<Node> =
        cluster.management.get_path("nodes?columns=mem_used,mem_limit").await.ok()?;
    let free = |node: &Node| Some((node.mem_limit? / 10 * 9).saturating_sub(node.mem_used?));
    nodes.iter().filter_map(free).min()
}
