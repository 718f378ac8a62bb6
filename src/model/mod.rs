//! What a dead letter is, on any broker.

mod broker_kind;
mod content;
mod decode;
mod envelope;
mod fingerprint;
mod frameworks;
mod history;
pub mod json;
mod json_out;
pub mod kafka;
mod letter;
mod marks;
mod name;
mod stamp;
mod time;
mod value;
mod value_from_json;

pub use broker_kind::{BrokerKind, BrokerNames};
pub use content::{Content, LazyContent};
pub use decode::{Decoded, Decoder, DecoderRule, Labels, RegistryClient, RegistryError, Schema};
pub use envelope::{Envelope, EnvelopeKind};
pub use fingerprint::{Fingerprint, Multiset, content_id, own_id};
pub use frameworks::{
    AMQP_PROPERTIES, framework_names, is_known_by_id_alone, is_parked, names_first_route,
    read_framework_headers, reset_framework_state, retries_by_route, task_of, trace_of,
};
pub use history::{Death, deaths};
pub use json_out::{JsonOut, Quotes};
pub use letter::{Caveat, DeadLetter, PORTABLE_PROPERTIES, REDACTED_HEADER};
pub use name::{Name, name, name_from_utf8};
pub use stamp::{PRIVATE_EXCHANGE, STAMP_HEADER, Stamp};
pub use time::{Instant, Millis, now, parse_date, rfc3339};
pub use value::{BINARY_STRING, Fields, Value};
