//! Tests of the sqs adapter.
