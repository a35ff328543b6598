"""The largest files that are read. Each limit is well above what cytometers write."""

MAX_FILE_BYTES = 2**30
MAX_TEXT_BYTES = 4 * 2**20
"""Of all datasets together."""
MAX_DATASETS = 400
MAX_CHANNELS = 256
MAX_VALUES = 2**28
"""Events times channels, in one dataset."""
MAX_LABEL_CHARACTERS = 200
