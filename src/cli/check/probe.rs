//! Measuring one DLQ against the thresholds.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use serde::Serialize;

use crate::broker::{Broker, Dlq, Retention, Verdict};
use crate::cli::render::{duration, grouped};
use crate::cli::session::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Millis, now};
use crate::select::{Criteria, parse_duration};
use crate::transfer::{Context, Journal, Source, read};

const THRESHOLDS: &str = "Thresholds";

#[derive(Args, Default, PartialEq)]
pub struct Thresholds {
    /// Alert above this many dead letters
    #[arg(long, help_heading = THRESHOLDS, value_name = "N")]
    pub max_depth: Option<u64>,

    /// Alert when the depth has grown by more than this since the last such check
    #[arg(long, help_heading = THRESHOLDS, value_name = "N")]
    max_growth: Option<u32>,

    /// Alert when a dead letter is older than this
    #[arg(long, help_heading = THRESHOLDS, value_name = "DURATION", value_parser = parse_duration)]
    max_age: Option<Duration>,

    /// Alert when the broker may delete a dead letter within this time
    #[arg(long, help_heading = THRESHOLDS, value_name = "DURATION", value_parser = parse_duration)]
    expires_within: Option<Duration>,
}

/// The variants are ordered from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Unknown,
    Critical,
}

#[derive(Debug, Serialize)]
pub struct Reading {
    #[serde(skip)]
    source: String,
    pub name: String,
    pub status: Status,
    pub depth: Option<u64>,
    pub growth: Option<i64>,
    pub oldest_age_seconds: Option<i64>,
    pub expires_in_seconds: Option<i64>,
    pub problems: Vec<String>,
}

/// The earliest time of death, or of expiry, among a DLQ's messages.
#[derive(Clone, Default)]
struct Earliest {
    at: Option<Millis>,
    /// If the DLQ may hold an earlier time, this says why.
    doubt: Option<String>,
}

impl Earliest {
    fn known(at: Option<Millis>) -> Self {
        Self { at, doubt: None }
    }

    fn include(&mut self, at: Option<Millis>, otherwise: &str) {
        match at {
            Some(at) => self.at = Some(self.at.map_or(at, |earliest| earliest.min(at))),
            None => _ = self.doubt.get_or_insert_with(|| otherwise.to_owned()),
        }
    }
}

impl Thresholds {
    pub fn default_to_empty(&mut self) {
        if *self == Self::default() {
            self.max_depth = Some(0);
        }
    }

    pub async fn measure(
        &self,
        session: &Session,
        broker: &Arc<dyn Broker>,
        dlqs: Vec<Dlq>,
    ) -> Result<Vec<Reading>> {
        let journal = self
            .max_growth
            .map(|_| Journal::open(&session.state(), &session.interrupt))
            .transpose()?;
        let mut readings = Vec::new();
        for dlq in dlqs.iter().take_while(|_| session.interrupt.exit_code().is_none()) {
            let source = Source::Queue { broker: broker.clone(), dlq: dlq.name.clone() };
            let before = journal
                .as_ref()
                .map(|journal| journal.depth(&source.identity()))
                .transpose()?
                .flatten();
            let [death, expiry] = self.earliest_times(session, &source, dlq).await;
            readings.push(Reading {
                source: source.identity(),
                ..self.judge(dlq, before, &death, &expiry, now())
            });
        }
        Ok(readings)
    }

    /// Makes these depths the base of the next check's growth.
    pub fn note_depths(&self, session: &Session, readings: &[Reading]) -> Result<()> {
        if self.max_growth.is_none() {
            return Ok(());
        }
        let journal = Journal::open(&session.state(), &session.interrupt)?;
        readings.iter().try_for_each(|reading| {
            reading.depth.map_or(Ok(()), |depth| journal.set_depth(&reading.source, depth))
        })
    }

    /// Reads messages only if a threshold needs a time that the broker does not give otherwise.
    async fn earliest_times(&self, session: &Session, source: &Source, dlq: &Dlq) -> [Earliest; 2] {
        let needs_death = self.max_age.is_some() && dlq.oldest_at.is_none();
        let needs_expiry = self.expires_within.is_some()
            && dlq.next_expiry.is_none()
            && dlq.retention != Retention::Forever;
        let (mut death, mut expiry) =
            (Earliest::known(dlq.oldest_at), Earliest::known(dlq.next_expiry));
        if dlq.depth == Some(0) || !(needs_death || needs_expiry) {
            return [death, expiry];
        }
        // A check runs every few minutes, so it must never use up a delivery limit or renew a message.
        let context = Context { may_renew: false, ..session.context() };
        let scanned = read(source, Criteria::default(), context, |letter| {
            death.include(letter.died_at, "some dead letters have no time of death");
            if letter.expires_at.is_some() || dlq.retention != Retention::Forever {
                expiry.include(letter.expires_at, "some dead letters have no known expiry");
            }
            Ok(ControlFlow::Continue(()))
        });
        let doubt = match scanned.await.and_then(|tally| tally.error.clone().map_or(Ok(tally), Err))
        {
            Err(Error { kind: ErrorKind::Refused, message, hint: Some(hint), .. }) => {
                Some(format!("{message}; {hint}"))
            }
            Err(error) => Some(error.message),
            Ok(tally) => match tally.verdict {
                Some(Verdict::Incomplete { why, .. }) => Some(why),
                _ => tally.is_partial().then(|| "some records could not be read".to_owned()),
            },
        };
        [(death, needs_death), (expiry, needs_expiry)].map(|(earliest, needed)| Earliest {
            doubt: earliest.doubt.or(doubt.clone()).filter(|_| needed),
            ..earliest
        })
    }

    fn judge(
        &self,
        dlq: &Dlq,
        depth_before: Option<u64>,
        death: &Earliest,
        expiry: &Earliest,
        now: Millis,
    ) -> Reading {
        let growth =
            dlq.depth.zip(depth_before).map(|(depth, before)| depth as i64 - before as i64);
        let age = death.at.map(|at| now.saturating_sub(at).max(0).unsigned_abs());
        let left = expiry.at.map(|at| at.saturating_sub(now).max(0).unsigned_abs());
        let mut problems: Vec<(Status, String)> = Vec::new();
        let mut judge = |crossed: Option<String>, doubt: Option<String>| {
            problems.extend(
                crossed
                    .map(|text| (Status::Critical, text))
                    .or(doubt.map(|text| (Status::Unknown, text))),
            );
        };
        let unknown = dlq.unknown_depth.as_ref();
        let why = unknown.map(|unknown| format!(": {}", unknown.why)).unwrap_or_default();
        judge(None, dlq.depth.is_none().then(|| format!("the depth is unknown{why}")));
        if let Some(most) = self.max_depth {
            let depth =
                dlq.depth.or(unknown.map(|unknown| unknown.at_least)).filter(|depth| *depth > most);
            let or_more = if dlq.depth.is_none() { " or more" } else { "" };
            judge(
                depth.map(|depth| {
                    format!("depth {}{or_more} is above {}", grouped(depth), grouped(most))
                }),
                None,
            );
        }
        if let Some(most) = self.max_growth {
            // A DLQ cannot have grown by more than it holds.
            let is_open = growth.is_none() && dlq.depth.is_some_and(|depth| depth > most.into());
            judge(
                growth
                    .filter(|growth| *growth > most.into())
                    .map(|growth| format!("grew by {growth}, more than {most}")),
                is_open.then(|| "the growth is unknown until the next check".into()),
            );
        }
        if let Some(most) = self.max_age {
            judge(
                age.filter(|age| Duration::from_millis(*age) > most)
                    .map(|age| format!("the oldest died {} ago", duration(age))),
                death.doubt.as_ref().map(|why| format!("the age is unknown: {why}")),
            );
        }
        if let Some(within) = self.expires_within {
            let soon = left.filter(|left| Duration::from_millis(*left) <= within);
            judge(
                soon.map(|left| format!("a dead letter may be deleted in {}", duration(left))),
                expiry.doubt.as_ref().map(|why| format!("the expiry is unknown: {why}")),
            );
        }
        let seconds = |millis: u64| (millis / 1000) as i64;
        Reading {
            source: String::new(),
            name: dlq.name.clone(),
            status: problems.iter().map(|(status, _)| *status).max().unwrap_or(Status::Ok),
            depth: dlq.depth,
            growth,
            oldest_age_seconds: age.map(seconds),
            expires_in_seconds: left.map(seconds),
            problems: problems.into_iter().map(|(_, text)| text).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Millis = 3_600_000;

    fn status(
        thresholds: Thresholds,
        depth: Option<u64>,
        before: Option<u64>,
        time: Earliest,
    ) -> Status {
        thresholds.judge(&Dlq { depth, ..Dlq::default() }, before, &time, &time, 10 * HOUR).status
    }

    #[test]
    fn what_cannot_be_known_is_never_ok() {
        let depth = || Thresholds { max_depth: Some(5), ..Thresholds::default() };
        let statuses =
            [Some(5), Some(6), None].map(|n| status(depth(), n, None, Earliest::default()));
        assert_eq!(statuses, [Status::Ok, Status::Critical, Status::Unknown]);

        let growth = || Thresholds { max_growth: Some(2), ..Thresholds::default() };
        let statuses =
            [Some(8), Some(7), None].map(|n| status(growth(), Some(10), n, Earliest::default()));
        assert_eq!(statuses, [Status::Ok, Status::Critical, Status::Unknown]);
    }

    #[test]
    fn a_crossed_threshold_outranks_a_doubt() {
        let age =
            || Thresholds { max_age: Some(Duration::from_secs(3600)), ..Thresholds::default() };
        let doubtful = |at| Earliest { at: Some(at), doubt: Some("incomplete".into()) };
        assert_eq!(status(age(), Some(2), None, doubtful(HOUR)), Status::Critical);
        assert_eq!(status(age(), Some(2), None, doubtful(10 * HOUR)), Status::Unknown);
        assert_eq!(status(age(), Some(2), None, Earliest::known(Some(10 * HOUR))), Status::Ok);
    }
}
