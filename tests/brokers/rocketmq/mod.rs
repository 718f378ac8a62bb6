//! Tests of the rocketmq adapter.
