//! Rules for the consumer groups of ApsaraMQ 5.x.

use super::{Report, Route};
use crate::broker::apsaramq::config::{Configuration, GroupSettings};
use crate::shell::operand;
use crate::text::counted;

rules! {
    NO_DLQ: Error "apsaramq-no-dlq"
        "A group has no dead-letter topic, so the service drops its dead letters",
    MISSING_DLQ: Error "apsaramq-dlq-missing" "A group's dead-letter topic does not exist",
}

pub fn audit(Configuration { groups, topics, unchecked }: &Configuration) -> Report {
    let mut report = Report { unchecked: unchecked.clone(), ..Report::default() };
    for GroupSettings { name, dlq, retries } in groups {
        let retries =
            retries.map_or("its retries".into(), |count| counted(count, "retry", "retries"));
        let when = format!("after {retries}");
        let fault = match dlq {
            None => Some((NO_DLQ, "it has no dead-letter topic".to_owned())),
            Some(dlq) if topics.contains(dlq) => None,
            Some(dlq) => {
                Some((MISSING_DLQ, format!("its dead-letter topic {dlq:?} does not exist")))
            }
        };
        report.routes.push(Route::new(name, dlq.as_deref().filter(|_| fault.is_none()), &when));
        report.findings.extend(fault.map(|(rule, why)| {
            let fix = format!("dlqctl setup {}", operand(name));
            rule.finding(name, format!("{why}: a message that still fails {when} is lost"), fix)
        }));
    }
    report
}
