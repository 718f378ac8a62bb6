//! The rules' ids and summaries.

use crate::audit::Rule;
use crate::audit::Severity::{Error, Info, Warning};

macro_rules! rules {
    ($($name:ident: $severity:ident $id:literal $summary:literal,)*) => {
        $(pub const $name: Rule =
            Rule { id: concat!("rabbitmq-", $id), severity: $severity, summary: $summary };)*
        pub const RULES: &[&Rule] = &[$(&$name),*];
    };
}

rules! {
    NO_DLX: Warning "no-dlx" "A work queue has no dead-letter exchange, so it drops what is rejected or expires",
    DLX_MISSING: Error "dlx-missing" "The dead-letter exchange does not exist",
    DLX_UNBOUND: Error "dlx-unbound" "The dead-letter exchange has no binding for the dead letters' key",
    FEEDS_ITSELF: Error "dead-letter-loop" "Dead letters come straight back to the queue they died in",
    CYCLE_DROPS: Error "cycle-drops" "Messages can go round a cycle without being rejected, and the broker drops those",
    RETRY_LOOP: Info "retry-loop" "Rejected messages wait and come back, until the consumer parks them",
    AT_MOST_ONCE: Warning "at-most-once" "A quorum queue forgets a dead letter before the DLQ has confirmed it",
    DLQ_TTL: Warning "dlq-ttl" "A DLQ deletes its messages, or itself, after a time",
    DLQ_LENGTH_CAP: Warning "dlq-length-cap" "A DLQ loses dead letters once it is full",
    DLQ_DELIVERY_LIMIT: Warning "dlq-delivery-limit" "A quorum DLQ deletes a dead letter that is read too often",
    DLQ_DELAYED_RETRY: Warning "dlq-delayed-retry" "A quorum DLQ hides a dead letter for a while after each look",
    NACK_UNCOUNTED: Info "nack-uncounted" "A delivery limit does not stop a consumer that requeues with basic.nack",
    DLQ_AUTO_DELETE: Error "dlq-auto-delete" "A DLQ is deleted with its messages when its last consumer leaves",
    DLQ_NOT_DURABLE: Error "dlq-not-durable" "A DLQ does not survive a broker restart",
    ALTERNATE_MISSING: Error "alternate-missing" "An alternate exchange does not exist",
    ALTERNATE_UNBOUND: Error "alternate-unbound" "An alternate exchange does not route everything to a queue",
    ALTERNATE_CYCLE: Error "alternate-cycle" "Alternate exchanges point at each other",
    IGNORED_ARGUMENT: Warning "ignored-argument" "A queue has an argument that tutorials recommend and the broker ignores",
}
