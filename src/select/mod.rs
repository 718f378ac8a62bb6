//! Which dead letters a command is about, and how they are grouped.

mod cause;
mod edit;
mod grep;
mod histogram;
mod ids;
mod interpreter;
mod jq;
mod prefix;
mod redaction;
mod row;
mod seen;
mod selector;
mod summary;
mod times;

pub use cause::{Cause, RenamedCause, is_frame};
pub use edit::Edit;
pub use histogram::Histogram;
pub use ids::{ListedId, MarkedRows, RowChoice, TELL_THEM_APART, chosen_rows, parse_id_list};
pub use interpreter::{Convention, Interpreter};
pub use jq::{Jq, enable_jq_limits, pretty_json};
pub use prefix::{Prefix, PrefixSearch};
pub use redaction::Redaction;
pub use row::LetterRow;
pub use seen::Seen;
pub use selector::{Absence, Criteria, Leftovers, Reviewed, Selector};
pub use summary::{Group, MAX_LABEL_CHARS, Summary};
pub use times::{parse_duration, parse_moment};
