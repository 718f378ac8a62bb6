//! Where dead letters are read from.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Context, RescueFolder};
use crate::archive;
use crate::broker::{Broker, Scan, ScanOptions};
use crate::error::Result;
use crate::shell::is_standard_stream;

#[derive(Clone)]
pub enum Source {
    Queue { broker: Arc<dyn Broker>, dlq: String },
    File(PathBuf),
}

impl Source {
    pub async fn open(
        &self,
        mut options: ScanOptions,
        context: Context<'_>,
    ) -> Result<Box<dyn Scan>> {
        tracing::debug!(source = self.identity(), options.removing, "opening a scan");
        match self {
            Self::Queue { broker, dlq } => {
                if let Some(state) = context.state {
                    options.rescue = Some(Arc::new(RescueFolder::new(state, &self.identity())));
                }
                broker.scan(dlq, options).await
            }
            Self::File(path) => archive::open(path, &options),
        }
    }

    /// The same in every run, and free of credentials.
    pub fn identity(&self) -> String {
        match self {
            Self::Queue { broker, dlq } => format!("{} {dlq}", broker.identity()),
            Self::File(path) => path.canonicalize().as_ref().unwrap_or(path).display().to_string(),
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Queue { dlq, .. } => dlq.clone(),
            Self::File(path) if is_standard_stream(path) => "standard input".into(),
            Self::File(path) => path.display().to_string(),
        }
    }

    /// The DLQ's name, if it is on `other`.
    pub(super) fn dlq_on(&self, other: &dyn Broker) -> Option<&str> {
        match self {
            Self::Queue { broker, dlq } if broker.identity() == other.identity() => Some(dlq),
            _ => None,
        }
    }
}
