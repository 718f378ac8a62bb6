use super::{Report, Rule};
use crate::broker::artemis::config::Configuration;

pub const RULES: &[&Rule] = &[];

pub fn audit(_configuration: &Configuration) -> Report {
    Report {
        unchecked: vec!["no rules are written for this broker yet".into()],
        ..Report::default()
    }
}

/// Audits the text of an Artemis, HornetQ, JBoss AS 7 or WildFly configuration file.
pub fn audit_file(_path: &std::path::Path) -> crate::error::Result<Report> {
    Err(crate::error::Error::usage("reading XML is not written yet"))
}
