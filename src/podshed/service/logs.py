"""One JSON object per line on stderr, for podshed's own messages and its libraries' alike."""

import json
import logging
import sys

import structlog
from structlog.typing import Processor


def log_as_json() -> None:
    steps: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.format_exc_info,
    ]
    # ASCII only, so that no user's text can break a line or steer a terminal.
    render = structlog.processors.JSONRenderer(json.dumps, ensure_ascii=True)
    structlog.configure(
        processors=[*steps, render],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=steps))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
