//! Telling what an alternate exchange caught, which carries no mark of it.

use std::collections::HashMap;
use std::sync::Arc;

use crate::broker::rabbitmq::cluster::Cluster;
use crate::broker::rabbitmq::convert::UNROUTABLE;
use crate::model::DeadLetter;

pub struct Origins {
    cluster: Arc<Cluster>,
    /// Says for each exchange whether its unroutable messages end in the DLQ.
    caught: HashMap<String, bool>,
}

impl Origins {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, caught: HashMap::new() }
    }

    /// Without the management API the reason stays unknown.
    pub async fn explain(&mut self, letter: &mut DeadLetter) {
        let (None, Some(key)) = (&letter.reason, &letter.routing_key) else {
            return;
        };
        let Ok(topology) = self.cluster.topology().await else {
            return;
        };
        let dlq = letter.dlq.as_str();
        let caught = self.caught.entry(letter.topic.clone());
        if *caught.or_insert_with(|| topology.catchers(&letter.topic).contains(dlq))
            && !topology.bound(&letter.topic, key, &letter.headers).queues.contains(dlq)
        {
            letter.reason = Some(UNROUTABLE.into());
        }
    }
}
