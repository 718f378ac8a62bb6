use super::{Report, Rule};
use crate::broker::sqs::config::Configuration;

pub const RULES: &[&Rule] = &[];

pub fn audit(_configuration: &Configuration) -> Report {
    Report {
        unchecked: vec!["no rules are written for this broker yet".into()],
        ..Report::default()
    }
}
