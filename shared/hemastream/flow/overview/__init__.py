"""What a cytometrist does first, on any panel and with no training."""

from hemastream.flow.overview.screening import ScreenedCase, screen_case

__all__ = ["ScreenedCase", "screen_case"]
