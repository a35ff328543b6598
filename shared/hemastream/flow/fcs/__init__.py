"""Reads and writes FCS 2.0 to 3.2 and Beckman Coulter's two-dataset LMD."""

from hemastream.flow.fcs.reader import SUFFIXES, read_keywords, read_tube, read_tube_file
from hemastream.flow.fcs.writer import tube_to_fcs

__all__ = ["SUFFIXES", "read_keywords", "read_tube", "read_tube_file", "tube_to_fcs"]
