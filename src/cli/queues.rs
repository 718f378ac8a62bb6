//! `--all` and globs: one command over many DLQs.

use globset::GlobBuilder;

use super::list::warn_if_incomplete;
use super::session::Session;
use crate::broker::{Broker, Dlq, Listing};
use crate::error::{Error, Result};

pub fn is_glob(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

/// The DLQs that `pattern` names (all, without one), and whether that is surely all of them.
pub async fn matching(
    session: &Session,
    broker: &dyn Broker,
    pattern: Option<&str>,
) -> Result<(Vec<Dlq>, bool)> {
    // A name may have a glob's characters in it.
    if let Some(name) = pattern {
        let described = broker.describe(name).await;
        if described.is_ok() || !is_glob(name) {
            return Ok((vec![described?], true));
        }
    }
    let Listing { mut dlqs, verdict } = broker.list().await?;
    if let Some(pattern) = pattern {
        let glob = GlobBuilder::new(pattern).build().map_err(Error::usage)?.compile_matcher();
        dlqs.retain(|dlq| glob.is_match(&dlq.name));
        if dlqs.is_empty() {
            return Err(Error::failed(format!("no DLQ matches {pattern:?}"))
                .hint("`dlqctl list` shows them all"));
        }
    }
    Ok((dlqs, !warn_if_incomplete(session, &verdict)))
}
