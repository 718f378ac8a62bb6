//! The one error type: what failed, why, and what to do next.

use std::fmt;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Decides the exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Connection, permission, I/O or damaged data.
    Failed,
    /// Bad usage or configuration; nothing was touched.
    Usage,
    /// A promise could not be kept, or a guard tripped; safe to run again.
    Refused,
}

/// No part of an error may hold a secret. Control characters are escaped when it is printed.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// One line: `cannot <do what>: <cause>`.
    pub message: String,
    pub details: Vec<String>,
    pub hint: Option<String>,
}

impl Error {
    fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), details: Vec::new(), hint: None }
    }

    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    pub fn usage(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn refused(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    /// A failure to `verb` the file at `path`.
    pub fn file(verb: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self::failed(format!("cannot {verb} {}: {cause}", path.display()))
    }

    #[must_use]
    pub fn detail(mut self, detail: impl fmt::Display) -> Self {
        self.details.push(detail.to_string());
        self
    }

    #[must_use]
    pub fn hint(mut self, hint: impl fmt::Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }
}

/// The innermost cause of a library's error, which is usually the one an operator can act on.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
