"""Helpers for the RabbitMQ benchmarks."""
