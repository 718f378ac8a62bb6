//! One run, one fault, and the count afterwards.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;
use tokio::time::sleep;

use super::relay::{Link, Relay};
use crate::bucket::{Prefix, Proxy, Treatment, env_for};
use crate::conformance::{archived_bodies, bodies};
use crate::fixture::{Fixture, Message, brokers};
use crate::support::{PATIENCE, Run, Shell, signal};

const IN_FLIGHT: usize = 20;
const MOST_RERUNS: usize = 5;
const LATECOMERS: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    Cut,
    /// The connection stalls for a moment.
    Hiccup,
    /// The connection stalls for good.
    Stall,
    FullDisk,
    /// A second dlqctl works on the same DLQ.
    Rival,
    /// More messages die during the run.
    Producer,
    /// The run is frozen while a second one takes over its archive, and then goes on.
    Freeze,
    /// The store fails some requests, and loses its answer to others that it has carried out.
    FlakyStore,
    /// Every partition of the DLQ and of the target gets another leader.
    #[cfg(feature = "kafka")]
    LeaderChange,
    Restart,
    /// One node of three is killed, and comes back once the others have taken over.
    #[cfg(any(feature = "kafka", feature = "rabbitmq"))]
    NodeLoss,
    #[cfg(feature = "rabbitmq")]
    MemoryAlarm,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Redrive,
    /// `export --remove`.
    Drain,
    Purge,
    /// A plain `export`, which must leave the DLQ as it was.
    Read,
    /// `export --remove` to an object in a bucket.
    Upload,
    /// The same with `--incremental`.
    UploadIncrement,
}

pub struct Survival {
    pub fault: Fault,
    pub messages: usize,
    pub reruns: usize,
    pub duplicates: usize,
}

pub struct Case<F> {
    fixture: F,
    fault: Fault,
    work: Work,
    random: fastrand::Rng,
    total: usize,
    consumed: Vec<String>,
    /// The fault strikes this link. If the work has a bucket, it mostly leads there.
    relay: Relay,
    bucket: Option<(Prefix, Proxy)>,
    shell: Shell,
}

/// Most are plain. Among them are bodies that CSV must quote, large ones, and odd headers.
fn mixed(numbers: Range<usize>) -> Vec<Message> {
    let message = |n| match n % 50 {
        7 => Message::new(format!("={n},\"Zoë\"\r\n\t😀'")),
        23 => Message::new(format!("{n} {}", "large ".repeat(5000))),
        41 => Message::new(format!(" {n} ")).header("note", "a,\"b\" 日本"),
        _ => Message::new(format!(r#"{{"n":{n}}}"#)),
    };
    numbers.map(message).collect()
}

impl<F: Fixture> Case<F> {
    pub async fn new(fault: Fault, work: Work, mut random: fastrand::Rng) -> Self {
        let (fixture, total) = (F::new().await, random.usize(300..600));
        fixture.kill(&mixed(0..total)).await;
        // A fault that takes seconds to bring about needs a run that lasts.
        let delay = if fault >= Fault::Restart { 100 } else { random.u64(..3) };
        let relay = Relay::around(F::BROKER, Link::Up(Duration::from_millis(delay)));
        let diverted = |(name, value): (String, String)| {
            (name, String::from_utf8(relay.divert(value.as_bytes())).unwrap())
        };
        let bucket = matches!(work, Work::Upload | Work::UploadIncrement)
            .then(|| (Prefix::new(), Proxy::start()));
        let mut env = [fixture.env(), bucket.iter().flat_map(|it| env_for(&it.1.url)).collect()];
        let concerns_broker =
            fault == Fault::Producer || (fault < Fault::Restart && random.u8(..4) == 0);
        let struck = usize::from(bucket.is_some() && !concerns_broker);
        env[struck] = env[struck].drain(..).map(diverted).collect();
        let shell = Shell::with_env(env.concat());
        Self { shell, fixture, fault, work, random, total, consumed: Vec::new(), relay, bucket }
    }

    /// Returns the path that the archive of this name has.
    fn out(&self, name: &str) -> String {
        match &self.bucket {
            Some((prefix, _)) if self.work == Work::UploadIncrement => prefix.url("kept"),
            Some((prefix, _)) => prefix.url(name),
            None => name.into(),
        }
    }

    async fn run_to(&self, name: &str) -> Run {
        self.shell.run(&self.args(&self.out(name))).await
    }

    fn args<'a>(&'a self, out: &'a str) -> Vec<&'a str> {
        let work = match self.work {
            Work::Redrive => vec!["redrive"],
            Work::Drain | Work::Upload => vec!["export", "--remove", "--out", out],
            Work::Purge => vec!["purge"],
            Work::Read => vec!["export", "--out", out],
            Work::UploadIncrement => {
                vec!["export", "--remove", "--incremental", "--keep", "90d", "--out", out]
            }
        };
        [
            &work[..],
            &[
                self.fixture.dlq(),
                "--yes",
                "--format",
                "jsonl",
                "--max-in-flight",
                "20",
                "--batch-size",
                "5",
            ],
        ]
        .concat()
    }

    /// Starts the run, and returns at a random moment of it.
    async fn start(&mut self) -> Child {
        // A limit on file size stands in for a full disk, and needs no privilege.
        let blocks = if self.fault == Fault::FullDisk {
            (1 << self.random.u8(..9)).to_string()
        } else {
            "unlimited".into()
        };
        let mut command = self.shell.program("sh");
        command
            .args(["-c", r#"ulimit -f "$0" && exec "$@""#, &blocks, env!("CARGO_BIN_EXE_dlqctl")])
            .args(self.args(&self.out("dead.csv")));
        let mut child = command.spawn().unwrap();
        let mut outcomes = BufReader::new(child.stdout.take().unwrap()).lines();
        let wanted =
            if self.fault >= Fault::Restart { 1 } else { self.random.usize(..self.total / 2) };
        let reading = async {
            for _ in 0..wanted {
                _ = outcomes.next_line().await;
            }
        };
        tokio::time::timeout(PATIENCE, reading).await.expect("the run hangs");
        tokio::spawn(async move { while let Ok(Some(_)) = outcomes.next_line().await {} });
        sleep(Duration::from_micros(self.random.u64(..5000))).await;
        child
    }

    pub async fn run(mut self) -> Survival {
        let mut child = self.start().await;
        match self.fault {
            Fault::Kill => _ = child.start_kill(),
            Fault::Cut => self.relay.set(Link::Cut),
            Fault::Stall => self.relay.set(Link::Stalled),
            Fault::Hiccup => {
                self.relay.set(Link::Stalled);
                sleep(Duration::from_millis(self.random.u64(200..3000))).await;
                self.relay.set(Link::Up(Duration::ZERO));
            }
            Fault::Rival if self.bucket.is_some() => {
                self.check_exit(&self.run_to("dead.csv").await)
            }
            Fault::Rival => self.check_exit(&self.run_to("rival.csv").await),
            Fault::Freeze => {
                signal(&child, "STOP");
                self.check_exit(&self.run_to("dead.csv").await);
                signal(&child, "CONT");
            }
            Fault::FlakyStore => {
                let mut random = self.random.fork();
                self.treat_requests(move || match random.u8(..10) {
                    0 => Treatment::Answer(500, "InternalError"),
                    1 => Treatment::Answer(503, "SlowDown"),
                    2 | 3 => Treatment::LoseAnswer,
                    _ => Treatment::Pass,
                });
            }
            Fault::Producer => self.add_latecomers().await,
            #[cfg(feature = "kafka")]
            Fault::LeaderChange => {
                // The requests that are held back then reach nodes that no longer lead.
                self.relay.set(Link::Stalled);
                self.kafka().move_leaders().await;
                self.relay.set(Link::Up(Duration::ZERO));
            }
            _ => {}
        }
        self.recover(Run::of(child).await).await
    }

    #[cfg(feature = "kafka")]
    fn kafka(&self) -> &crate::kafka::KafkaCluster {
        (&self.fixture as &dyn std::any::Any).downcast_ref().unwrap()
    }

    fn treat_requests(&self, mut treatment: impl FnMut() -> Treatment + Send + 'static) {
        if let Some((_, proxy)) = &self.bucket {
            proxy.treat(move |_| treatment());
        }
    }

    async fn add_latecomers(&mut self) {
        // With the run held still, the fixture fails the new messages and not the replayed ones.
        self.relay.set(Link::Stalled);
        sleep(Duration::from_secs(1)).await;
        self.consumed = bodies(&self.fixture.consume(0).await);
        self.fixture.kill_during_a_run(&mixed(self.total..self.total + LATECOMERS)).await;
        self.relay.set(Link::Up(Duration::ZERO));
        self.total += LATECOMERS;
    }

    /// For a fault that hits the whole broker.
    pub async fn run_together(mut cases: Vec<Self>) -> Vec<Survival> {
        let children = join_all(cases.iter_mut().map(Self::start)).await;
        let ending = tokio::spawn(join_all(children.into_iter().map(Run::of)));
        match cases[0].fault {
            #[cfg(feature = "rabbitmq")]
            Fault::MemoryAlarm => {
                let _alarm = crate::rabbitmq::MemoryLimit::alarm();
                sleep(Duration::from_secs(3)).await;
            }
            #[cfg(feature = "rabbitmq")]
            Fault::NodeLoss if F::BROKER == "rabbitmq-cluster" => {
                crate::rabbitmq::lose_node(cases[0].random.usize(..3)).await
            }
            #[cfg(feature = "kafka")]
            Fault::NodeLoss => {
                let node = cases[0].random.i32(1..=3);
                cases[0].kafka().kill_node(node).await;
                cases[0].kafka().revive().await;
            }
            _ => brokers("restart", if cases[0].bucket.is_some() { "s3" } else { F::BROKER }).await,
        }
        cases.iter().for_each(|case| case.relay.set(Link::Up(Duration::ZERO)));
        let runs = ending.await.unwrap();
        join_all(cases.into_iter().zip(runs).map(|(case, run)| case.recover(run))).await
    }

    fn check_exit(&self, run: &Run) {
        let is_expected = matches!(run.code, Some(0 | 1 | 3 | 4))
            || (run.code.is_none() && self.fault == Fault::Kill)
            // Of two runs on one object, either may finish it before the other begins.
            || (self.work == Work::Upload
                && matches!(self.fault, Fault::Rival | Fault::Freeze)
                && run.stderr.contains("already exists"));
        assert!(
            is_expected && !run.stderr.contains("panicked"),
            "{}: {:?} {}",
            self.name(),
            run.code,
            run.stderr
        );
    }

    /// Runs the same command until it exits 0, which must then be the truth.
    async fn recover(self, mut run: Run) -> Survival {
        // The broker learns that a stalled client has gone.
        self.relay.set(Link::Cut);
        sleep(Duration::from_millis(500)).await;
        self.relay.set(Link::Up(Duration::ZERO));
        self.treat_requests(|| Treatment::Pass);
        let (mut reruns, mut stories) = (0, Vec::new());
        while run.code != Some(0) {
            self.check_exit(&run);
            stories.push(run.stderr);
            assert!(reruns < MOST_RERUNS, "{} never finished: {stories:#?}", self.name());
            sleep(Duration::from_secs(reruns as u64 * 2)).await;
            reruns += 1;
            run = self.run_to(self.free_name().await).await;
        }
        if self.fault == Fault::Producer {
            // A run handles what was there when it began.
            self.run_to("late.csv").await.exits(0);
        }
        let found = self.delivered().await;
        let distinct: BTreeSet<&String> = found.iter().collect();
        let lost = bodies(&mixed(0..self.total))
            .into_iter()
            .filter(|body| !distinct.contains(body))
            .count();
        assert_eq!(
            (lost, distinct.len()),
            (0, self.total),
            "{} lost messages: {stories:#?}",
            self.name()
        );
        // Two plain exports each hold everything.
        let duplicates = if self.work == Work::Read { 0 } else { found.len() - self.total };
        // A quorum queue confirms no removal, so a node that goes down can take several with it.
        let is_unbounded = F::BROKER == "rabbitmq-cluster" && self.fault >= Fault::Restart;
        let most = if is_unbounded { self.total } else { IN_FLIGHT };
        assert!(
            duplicates <= most * reruns.min(1),
            "{} made {duplicates} duplicates: {stories:#?}",
            self.name()
        );
        let removes = if self.work == Work::Redrive { F::REMOVES } else { self.work != Work::Read };
        assert_eq!(
            self.fixture.depth().await,
            if removes { 0 } else { self.total },
            "{}",
            self.name()
        );
        Survival { fault: self.fault, messages: self.total, reruns, duplicates }
    }

    /// A finished archive is never overwritten, so a rerun after one needs another name.
    async fn free_name(&self) -> &'static str {
        let names = ["dead.csv", "dead2.csv", "dead3.csv", "dead4.csv", "dead5.csv", "dead6.csv"];
        let stored =
            if let Some((prefix, _)) = &self.bucket { prefix.names().await } else { vec![] };
        let is_free =
            |name: &&str| !self.shell.path(name).exists() && !stored.iter().any(|it| it == name);
        names.into_iter().find(is_free).unwrap()
    }

    async fn delivered(&self) -> Vec<String> {
        if self.work == Work::Redrive {
            let mut found = self.consumed.clone();
            found.extend(bodies(&self.fixture.consume(self.total - found.len()).await));
            while found.iter().collect::<BTreeSet<_>>().len() < self.total {
                found.extend(bodies(&self.fixture.consume(1).await));
            }
            return found;
        }
        if let Some((prefix, _)) = &self.bucket {
            return archived_bodies(&self.shell, &prefix.url("")).await;
        }
        let folder = self.shell.path(if self.work == Work::Purge { "state/backups" } else { "" });
        let paths = std::fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path().display().to_string());
        let archives: BTreeSet<String> =
            paths.filter_map(|path| Some(format!("{}.csv", path.rsplit_once(".csv")?.0))).collect();
        join_all(archives.iter().map(|path| archived_bodies(&self.shell, path))).await.concat()
    }

    fn name(&self) -> String {
        format!("{:?} in {:?} of {}", self.fault, self.work, self.fixture.dlq())
    }
}
