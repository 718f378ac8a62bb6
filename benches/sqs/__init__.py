"""What the SQS benchmarks need: a bare client, and the baselines."""
