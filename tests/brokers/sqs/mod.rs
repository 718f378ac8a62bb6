//! Amazon SQS, on ElasticMQ.

#[allow(dead_code, reason = "the adapter's own tests use the rest")]
mod fixture;

pub use fixture::Sqs;

conformance!(conformance, Sqs);
