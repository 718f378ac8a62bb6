//! The fault harness: every message is counted before and after something goes wrong in a run.
//!
//! `DLQCTL_FAULTS` is the number of faults per broker, and `DLQCTL_FAULT_SEED` picks them.
//! `scripts/faults` sets both.

mod case;
pub mod relay;

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};

use self::case::{Case, Fault, Survival, Work};
use crate::fixture::Fixture;

/// Faults that concern one run, so that several cases can go at once.
const PRIVATE: [Fault; 7] = [
    Fault::Kill,
    Fault::Cut,
    Fault::Rival,
    Fault::Producer,
    Fault::FullDisk,
    Fault::Hiccup,
    Fault::Stall,
];
const AT_ONCE: usize = 8;
/// Of all faults, one in this many hits the whole broker.
const SHARED_ONE_IN: usize = 10;

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

fn random<F: Fixture>(salt: u64) -> fastrand::Rng {
    let seed = setting("DLQCTL_FAULT_SEED", 1) as u64;
    fastrand::Rng::with_seed(seed ^ salt << 32 ^ xxhash_rust::xxh3::xxh3_64(F::BROKER.as_bytes()))
}

fn works<F: Fixture>() -> &'static [Work] {
    if F::PURGES {
        &[Work::Redrive, Work::Drain, Work::Purge, Work::Read]
    } else {
        &[Work::Redrive, Work::Read]
    }
}

async fn private_faults<F: Fixture>(name: &str, faults: &[Fault], works: &[Work]) {
    let mut random = random::<F>(0);
    let total = setting("DLQCTL_FAULTS", faults.len());
    let first_work = random.usize(..works.len());
    let cases = (0..total - total / SHARED_ONE_IN).map(|index| {
        let work = works[(first_work + index) % works.len()];
        (faults[index % faults.len()], work, random.fork())
    });
    let runs = stream::iter(cases.collect::<Vec<_>>()).map(|(fault, work, random)| async move {
        Case::<F>::new(fault, work, random).await.run().await
    });
    report(name, &runs.buffer_unordered(AT_ONCE).collect::<Vec<_>>().await);
}

/// A restart or an alarm hits every kind of work at once.
async fn shared_faults<F: Fixture>(name: &str, faults: &[Fault], works: &[Work]) {
    let mut random = random::<F>(1);
    // Three nodes are slow to restart, so the short round has only their first fault.
    let least = if F::BROKER.ends_with("-cluster") { 1 } else { faults.len() };
    let rounds = (setting("DLQCTL_FAULTS", 0) / SHARED_ONE_IN).div_ceil(works.len()).max(least);
    let mut survivals = Vec::new();
    for fault in faults.iter().cycle().take(rounds) {
        let mut cases = Vec::new();
        for work in works {
            cases.push(Case::<F>::new(*fault, *work, random.fork()).await);
        }
        survivals.extend(Case::run_together(cases).await);
    }
    report(name, &survivals);
}

fn report(name: &str, survivals: &[Survival]) {
    let mut by_fault: BTreeMap<Fault, Vec<&Survival>> = BTreeMap::new();
    survivals
        .iter()
        .for_each(|survival| by_fault.entry(survival.fault).or_default().push(survival));
    for (fault, cases) in by_fault {
        let disturbed = cases.iter().filter(|case| case.reruns > 0).count();
        let messages: usize = cases.iter().map(|case| case.messages).sum();
        let most = cases.iter().map(|case| case.duplicates).max().unwrap_or(0);
        println!(
            "faults: {name} {fault:?}: {} runs, {disturbed} needed a rerun, {messages} messages, none lost, at most {most} duplicates",
            cases.len(),
        );
    }
}

/// A fault that only one broker has strikes four times as often, and so once in each kind of work.
macro_rules! faults {
    ($feature:literal, $name:ident, $fixture:path, $shared:expr $(, $own:ident)?) => {
        #[cfg(feature = $feature)]
        mod $name {
            use super::Fault::*;

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs a broker: run scripts/test"]
            async fn runs_survive_faults() {
                let works = super::works::<$fixture>();
                let faults = [&super::PRIVATE[..], &[$($own; 4)?]].concat();
                super::private_faults::<$fixture>(stringify!($name), &faults, works).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs a broker: run scripts/test"]
            async fn alone_runs_survive_shared_faults() {
                let works = super::works::<$fixture>();
                super::shared_faults::<$fixture>(stringify!($name), &$shared, works).await;
            }
        }
    };
}

faults!("rabbitmq", rabbitmq, crate::rabbitmq::RabbitMq, [Restart, MemoryAlarm]);
faults!("rabbitmq", rabbitmq_cluster, crate::rabbitmq::ClusteredQuorum, [NodeLoss, Restart]);
faults!("sqs", sqs, crate::sqs::Sqs, [Restart]);
faults!("rocketmq", rocketmq, crate::rocketmq::RocketMq, [Restart]);
faults!("artemis", artemis, crate::artemis::Artemis, [Restart]);
faults!("hornetq", hornetq, crate::hornetq::HornetQ, [Restart]);
faults!("kafka", kafka, crate::kafka::KafkaCluster, [NodeLoss, Restart], LeaderChange);

/// `export --remove` from RabbitMQ to S3.
#[cfg(all(feature = "s3", feature = "rabbitmq"))]
mod s3 {
    use super::Fault::*;
    use super::Work;
    use crate::rabbitmq::RabbitMq;

    const WORKS: [Work; 2] = [Work::Upload, Work::UploadIncrement];

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    #[ignore = "needs a broker: run scripts/test"]
    async fn uploads_survive_faults() {
        let faults = [Kill, Cut, Rival, Freeze, FlakyStore, Hiccup, Stall];
        super::private_faults::<RabbitMq>("s3", &faults, &WORKS).await;
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    #[ignore = "needs a broker: run scripts/test"]
    async fn alone_uploads_survive_a_restart_of_the_store() {
        super::shared_faults::<RabbitMq>("s3", &[Restart], &WORKS).await;
    }
}
