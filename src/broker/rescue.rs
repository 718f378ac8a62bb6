//! Where a scan saves messages that further reads could delete.

use std::fmt::Debug;
use std::path::Path;

use async_trait::async_trait;

use crate::error::Result;
use crate::model::DeadLetter;

/// One scan's archive, in a folder that belongs to its DLQ. While that folder exists, later scans
/// of the DLQ are refused.
#[async_trait]
pub trait Rescue: Debug + Send + Sync {
    fn folder(&self) -> &Path;

    fn archive(&self) -> &Path;

    /// Returns why an earlier scan left the folder, if one did. Fails if nothing could be saved.
    fn earlier_reason(&self) -> Result<Option<String>>;

    /// Returns once `why` and the letters, if any, are fsynced.
    async fn save(&self, letters: Vec<DeadLetter>, why: &str) -> Result<()>;

    /// Finishes the archive. Without `keep`, it deletes all that this scan has saved.
    async fn close(&self, keep: bool) -> Result<()>;
}
