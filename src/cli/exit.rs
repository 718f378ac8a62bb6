//! Exit codes.

use crate::error::{Error, ErrorKind};
use crate::transfer::Tally;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Exit(pub u8);

impl Exit {
    pub const DONE: Self = Self(0);
    pub const FAILED: Self = Self(1);
    pub const USAGE: Self = Self(2);
    pub const PARTIAL: Self = Self(3);
    pub const REFUSED: Self = Self(4);
    pub const FOUND: Self = Self(5);
    pub const INTERRUPTED: Self = Self(130);
    pub const TERMINATED: Self = Self(143);

    pub const MEANINGS: [(&str, &str); 7] = [
        ("0", "All done, also when there was nothing to do."),
        ("1", "Failed: connection, permission, I/O or a damaged archive."),
        ("2", "Bad usage or configuration; nothing was touched."),
        (
            "3",
            "Partial: the scan was incomplete, or some messages failed, were not found or are in doubt.",
        ),
        ("4", "Refused, or stopped by a guard; safe to run again."),
        ("5", "check or audit found something."),
        ("130, 143", "Interrupted, after settling what was in flight."),
    ];

    pub fn of_error(error: &Error) -> Self {
        match error.kind {
            ErrorKind::Failed => Self::FAILED,
            ErrorKind::Usage => Self::USAGE,
            ErrorKind::Refused => Self::REFUSED,
        }
    }

    pub fn of_tally(tally: &Tally) -> Self {
        match &tally.error {
            Some(error) => Self::of_error(error),
            None if tally.is_partial() => Self::PARTIAL,
            None => Self::DONE,
        }
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        exit.0.into()
    }
}
