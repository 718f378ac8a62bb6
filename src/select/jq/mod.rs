//! jq programs, and the limits that they run under.
//!
//! A program that cannot run away runs in this process, which is quickest. Any other program, and
//! any large message, goes to a worker process that has limits on time, memory and depth.

mod bounded;
mod program;
mod values;
mod worker;

use std::str::FromStr;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use jaq_json::Val;

use self::program::{Program, Task};
pub use self::values::pretty_json;
pub use self::worker::enable_jq_limits;
use self::worker::{Failure, Worker};
use crate::model::DeadLetter;
use crate::stopping;
use crate::sync::lock;

/// A parsed body can take many times its size, so a larger one is parsed under the memory limit.
const MAX_LOCAL_BODY_BYTES: usize = 256 << 10;
const INTERRUPTED: &str = "interrupted";

/// Clones share one worker, and one failure.
#[derive(Clone)]
pub struct Jq {
    pub(super) source: String,
    runner: Arc<Runner>,
}

#[derive(Default)]
struct Runner {
    /// This is set if the program may run in this process.
    local: Option<Program>,
    worker: Mutex<Option<Worker>>,
    failure: OnceLock<String>,
}

impl FromStr for Jq {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        let mut runner = Runner::default();
        if !worker::is_available() || bounded::is_bounded(source) {
            runner.local = Some(Program::compile(source)?);
        } else {
            let worker = Worker::start(source);
            let worker = worker.map_err(|(Failure::Message(why) | Failure::Fatal(why))| why)?;
            runner.worker = Mutex::new(Some(worker));
        }
        Ok(Self { source: source.to_owned(), runner: Arc::new(runner) })
    }
}

impl std::fmt::Debug for Jq {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.source.fmt(out)
    }
}

impl Jq {
    /// Returns whether any output is neither `false` nor `null`, as jq's `select` does.
    pub fn holds_for(&self, letter: &DeadLetter) -> Result<bool, String> {
        Ok(!self.perform(Task::Test, values::fields_of(letter), &letter.body)?.is_empty())
    }

    /// Returns the first output: a string as it is, anything else as JSON.
    pub fn text_for(&self, letter: &DeadLetter) -> Result<String, String> {
        let text = self.perform(Task::Text, values::fields_of(letter), &letter.body)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    pub(super) fn edit(&self, body: &Bytes) -> Result<Bytes, String> {
        self.perform(Task::Edit, Val::Null, body)
    }

    /// Names the limit that the program has passed. From then on it fails on every message at once.
    pub fn failure(&self) -> Option<&str> {
        self.runner.failure.get().map(String::as_str)
    }

    fn perform(&self, task: Task, fields: Val, body: &Bytes) -> Result<Bytes, String> {
        if let Some(why) = self.failure() {
            return Err(why.to_owned());
        }
        if stopping::is_overdue() {
            return Err(INTERRUPTED.to_owned());
        }
        if let Some(program) = &self.runner.local
            && (body.len() <= MAX_LOCAL_BODY_BYTES || !worker::is_available())
        {
            return program.perform(task, fields, body);
        }
        let mut slot = lock(&self.runner.worker);
        let worker = slot.take().map_or_else(|| Worker::start(&self.source), Ok);
        match worker.and_then(|worker| slot.insert(worker).perform(task, &fields, body)) {
            Ok(result) => Ok(result),
            Err(Failure::Message(why)) => Err(why),
            Err(Failure::Fatal(why)) => Err(self.runner.failure.get_or_init(|| why).clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Fields, Value};

    fn holds(program: &str, body: &str) -> Result<bool, String> {
        let letter = DeadLetter {
            headers: Fields::from_iter([("tries", Value::U8(3))]),
            body: body.to_owned().into(),
            ..DeadLetter::default()
        };
        program.parse::<Jq>()?.holds_for(&letter)
    }

    #[test]
    fn the_body_is_parsed_when_it_is_json() {
        assert_eq!(holds(".body.total > 5 and .headers.tries == 3", r#"{"total":6}"#), Ok(true));
        assert_eq!(holds(".body.total > 5", r#"{"total":5}"#), Ok(false));
        assert_eq!(holds(r#".body == "NaN""#, "NaN"), Ok(true));
        assert!(holds(".body.total", "plain").is_err());
    }

    #[test]
    fn nothing_panics() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        assert_eq!(holds(r#".body | type == "string""#, &deep), Ok(true));
        assert_eq!(holds("halt", ""), Err("halted".into()));
        assert_eq!(holds("nonsense", ""), Err("no filter is called nonsense".into()));
        assert!(holds(".a ==", "").unwrap_err().starts_with("not valid jq"));
    }
}
