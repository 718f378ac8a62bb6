//! What frameworks record in a message that failed, and what makes it fit for a replay.

mod account;
mod easynetq;
mod kafka;
mod original;
mod php;
mod queues;
mod record;
mod row;
mod sneakers;
mod table;
mod times;
mod wolverine;

use std::borrow::Cow;

use self::account::Account;
pub(super) use self::kafka::is_binary_number;
pub use self::original::AMQP_PROPERTIES;
use self::record::{LazyEnvelope, Place, Record};
use self::row::{Deadline, Framework, Path};
use self::table::FRAMEWORKS;
use super::fingerprint::{has_adapters_id, may_replace_id};
use super::{DeadLetter, Fields, now};

/// Names each row of the table.
pub fn framework_names() -> impl Iterator<Item = &'static str> {
    FRAMEWORKS.iter().map(|it| it.name).chain(kafka::WRITERS.iter().map(|it| it.name))
}

/// Returns the record of each framework that `is_wanted`, and that the message is from.
fn records(
    letter: &DeadLetter,
    is_wanted: impl Fn(&Framework) -> bool,
) -> impl Iterator<Item = Record<'_>> {
    let envelope = LazyEnvelope::default();
    // A writer of Kafka's has the last word on its record, so the body need not be searched.
    let rows: &[Framework] = if kafka::has_writer(letter) { &[] } else { FRAMEWORKS };
    let wanted = rows.iter().filter(move |framework| is_wanted(framework));
    wanted.filter_map(move |framework| Record::find(framework, letter, &envelope))
}

fn first_text(letter: &DeadLetter, field: fn(&Framework) -> Path) -> Option<String> {
    records(letter, |it| !field(it).is_empty()).find_map(|it| it.text(field(it.framework)))
}

/// Fills in what the broker could not know. Returns another id that the message is known by, if it
/// has one. Doing this twice changes nothing more.
pub fn read_framework_headers(letter: &mut DeadLetter) -> Option<String> {
    if kafka::read(letter) {
        return None;
    }
    let (mut failure, mut id) = (None, None);
    for record in records(letter, |it| !it.id.is_empty() || !it.error.is_empty()) {
        let account = Account::of(&record, letter);
        if !account.is_of_earlier_failure(letter) {
            failure = failure.or(Some(account).filter(Account::is_failure));
            id = id.or_else(|| record.text(record.framework.id).filter(|id| !id.is_empty()));
        }
    }
    if let Some(failure) = failure {
        failure.apply(letter);
    }
    let id = id.filter(|id| *id != letter.id_before_profile())?;
    Some(if may_replace_id(letter, &id) { std::mem::replace(&mut letter.id, id) } else { id })
}

/// Says whether `id` is the one that a framework gave the message.
pub(super) fn gives_id(letter: &DeadLetter, id: &str) -> bool {
    records(letter, |it| !it.id.is_empty())
        .any(|it| it.text(it.framework.id).as_deref() == Some(id))
}

/// Says whether a framework, and not the broker, moved the message to its error queue.
pub fn is_parked(letter: &DeadLetter) -> bool {
    records(letter, |it| !it.parked_by.is_empty()).any(|record| record.is_parked)
}

/// Says whether a framework has recorded the exchange that the message was first sent to.
pub fn names_first_route(letter: &DeadLetter) -> bool {
    first_text(letter, |it| it.exchange).is_some()
}

/// Returns the stack trace that the framework recorded with `letter.error`, if any.
pub fn trace_of(letter: &DeadLetter) -> Option<Cow<'_, str>> {
    letter.error.as_ref()?;
    match kafka::trace_of(letter) {
        Some(trace) => trace.map(Cow::from),
        None => first_text(letter, |it| it.trace).map(Cow::from),
    }
}

/// Returns the name of the task or actor that the message is for, if its framework has such names.
pub fn task_of(letter: &DeadLetter) -> Option<Cow<'_, str>> {
    first_text(letter, |it| it.task).map(Cow::from)
}

/// Says whether the framework writes the message anew when it fails, with another body and without
/// the stamp. Only its id then knows a bounce again.
pub fn is_known_by_id_alone(letter: &DeadLetter) -> bool {
    let has_its_id = |it: Record<'_>| {
        it.text(it.framework.id).is_some_and(|id| id == letter.id_before_profile())
    };
    !has_adapters_id(letter) && records(letter, |it| it.loses_stamp).any(has_its_id)
}

/// Says whether the consumer sends its retries to the exchange and key that it gets a message with.
pub fn retries_by_route(letter: &DeadLetter) -> bool {
    records(letter, |it| it.retries_by_route).next().is_some()
}

/// Returns the text of a stamp that a framework packed away with the message's other headers.
pub(super) fn packed_stamp(letter: &DeadLetter) -> Option<String> {
    letter.error.as_ref()?;
    records(letter, |it| !matches!(it.place, Place::Headers)).find_map(|it| it.stamp(letter))
}

/// Makes a message fit for its consumer again, after any edit: it unwraps an error report, drops
/// the framework's marks, and renews the retries. An error says why the message must stay.
///
/// It returns a Kafka record's marks, which are most of its memory, for the caller to recycle.
pub fn reset_framework_state(letter: &mut DeadLetter) -> Result<Option<Fields>, String> {
    if let Some(marks) = kafka::reset_for_replay(letter) {
        return Ok(Some(marks));
    }
    let all =
        |letter: &DeadLetter| Vec::from_iter(records(letter, |_| true).map(Record::into_owned));
    let mut found = all(letter);
    if let Some((report, unwrap)) = found.iter().find_map(|it| Some((it, it.framework.unwrap?))) {
        unwrap(report, letter)?;
        found = all(letter);
    }
    for record in found {
        if let Some(Deadline { at, name, rewrite }) = &record.framework.deadline
            && at(&record).is_some_and(|deadline| deadline <= now())
        {
            let framework = record.framework.name.split([' ', ',']).next().unwrap_or_default();
            return Err(format!(
                "it is past its {name}, so {framework} would not handle it; \
                 to send it anyway, add --rewrite '{rewrite}'"
            ));
        }
        record.reset_for_replay(letter)?;
    }
    Ok(None)
}
