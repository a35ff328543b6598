"""Structured logs that hold no patient data."""

import logging
import os
import sys
import threading
import traceback
from pathlib import Path

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from hemastream.errors import UnavailableError


def describe_safely(error: BaseException) -> str:
    """The kind of error and its place. Its text may quote a patient's data, so is left out."""
    if isinstance(error, UnavailableError):
        return str(error)
    cause = getattr(error, "orig", error)
    detail = getattr(cause, "sqlite_errorname", "")
    if isinstance(cause, OSError) and cause.errno and cause.errno > 0:
        detail = os.strerror(cause.errno)
    return type(error).__name__ + (f" ({detail})" if detail else "") + _place(error)


def _place(error: BaseException) -> str:
    """The innermost line of our own code, or failing that of anyone's."""
    lines = [
        (frame.f_globals.get("__name__", ""), Path(frame.f_code.co_filename).name, number)
        for frame, number in traceback.walk_tb(error.__traceback__)
    ]
    ours = [line for line in lines if line[0].startswith("hemastream")] or lines
    if not ours:
        return ""
    module, file, number = ours[-1]
    return f" at {file}:{number} in {module}"


def configure_logging(level: str) -> None:
    """Lines for a person on a terminal, JSON anywhere else. Libraries' logs pass the same way."""
    renderer: Processor = (
        structlog.dev.ConsoleRenderer()
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    common: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _withhold_traceback,
    ]
    structlog.configure(
        processors=[*common, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=renderer, foreign_pre_chain=[structlog.stdlib.add_logger_name, *common]
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    # While a broker is away it writes dozens of lines a second. Our loops say it once.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    threading.excepthook = _log_uncaught


def _log_uncaught(raised: threading.ExceptHookArgs) -> None:
    structlog.get_logger().error(
        "thread ended", error=describe_safely(raised.exc_value or Exception())
    )


def _withhold_traceback(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    raised = event.pop("exc_info", None)
    error = raised[1] if isinstance(raised, tuple) else sys.exception()
    if raised and error:
        event["error"] = describe_safely(error)
    return event
