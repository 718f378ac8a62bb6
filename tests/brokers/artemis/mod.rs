//! Tests of the artemis adapter.
