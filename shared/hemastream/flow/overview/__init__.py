"""What a cytometrist does first, on any panel and with no training."""
