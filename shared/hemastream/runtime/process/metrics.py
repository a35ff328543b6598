"""The runtime's metrics. Labels name stages and topics, never a patient or a case."""

from prometheus_client import Counter, Gauge, Histogram

SECONDS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800)

CONSUMED = Counter("hemastream_consumed", "Messages that a stage has handled.", ["stage"])
PUBLISHED = Counter("hemastream_published", "Messages committed for a topic.", ["topic"])
DEAD_LETTERS = Counter("hemastream_dead_letters", "Inputs set aside as dead letters.", ["stage"])
DURATION = Histogram(
    "hemastream_batch_seconds", "Time to handle and commit one batch.", ["stage"], buckets=SECONDS
)
LAG = Gauge(
    "hemastream_lag_messages",
    "Messages waiting for a stage, or in a service's outbox.",
    ["loop"],
    multiprocess_mode="mostrecent",
)
LOOP_MOVED = Gauge(
    "hemastream_loop_moved_timestamp_seconds",
    "When a loop last showed that it is moving.",
    ["service", "loop"],
    multiprocess_mode="mostrecent",
)
LOOP_PROBLEM = Gauge(
    "hemastream_loop_problem",
    "1 while a loop cannot do its work.",
    ["service", "loop"],
    multiprocess_mode="mostrecent",
)
