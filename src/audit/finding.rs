//! What an audit reports.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing
    Info,
    /// Can lose or loop messages
    Warning,
    /// Does lose or loop messages
    Error,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    /// The id has the form `<broker>-<what-is-wrong>`. It is stable, since scripts pass it to
    /// `--ignore`.
    pub id: &'static str,
    /// The usual severity; a finding may raise or lower it.
    pub severity: Severity,
    /// One line, for the list of rules in the docs.
    pub summary: &'static str,
}

impl Rule {
    pub fn finding(
        &self,
        subject: impl Into<String>,
        evidence: impl Into<String>,
        fix: impl Into<String>,
    ) -> Finding {
        Finding {
            rule: self.id,
            severity: self.severity,
            subject: subject.into(),
            evidence: evidence.into(),
            fix: fix.into(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    /// The bare name of the queue, exchange, group or address.
    pub subject: String,
    /// What the configuration says, and what that does to messages.
    pub evidence: String,
    /// A command or XML that can be pasted. Names in a command go through `shell_quote`.
    pub fix: String,
}

/// One hop that a failed message takes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Route {
    pub from: String,
    /// Where the message goes, or `None` if it is lost.
    pub to: Option<String>,
    /// How the message gets there, such as `via dlx` or `after 5 receives`.
    pub label: String,
}

impl Route {
    pub fn new(from: &str, to: Option<&str>, label: impl Into<String>) -> Self {
        Self { from: from.into(), to: to.map(str::to_owned), label: label.into() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub routes: Vec<Route>,
    /// What could not be checked, and why.
    pub unchecked: Vec<String>,
}
