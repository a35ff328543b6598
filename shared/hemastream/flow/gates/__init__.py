"""Measures the gates that a person draws. It needs no trained model."""

from hemastream.flow.gates.measuring import GateableTube

__all__ = ["GateableTube"]
