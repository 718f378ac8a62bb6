"""Helpers of the RocketMQ suite."""
