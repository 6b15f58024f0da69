"""Real servers on loopback, and isolated clients to run against them."""
from .common import BUILD, IS_ROOT, ROOT, SLOWDOWN, is_running, make_key, public_key, wait_for
from .lab import Lab

__all__ = ["BUILD", "IS_ROOT", "ROOT", "SLOWDOWN", "Lab", "is_running", "make_key", "public_key",
           "wait_for"]
