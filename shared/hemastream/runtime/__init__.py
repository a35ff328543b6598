"""Runs stages durably, on one machine or on Kafka."""
