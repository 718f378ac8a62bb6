//! Tests of the rabbitmq adapter.
