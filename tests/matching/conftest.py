from support.engines import sampled, sampled_once

__all__ = ["sampled", "sampled_once"]
