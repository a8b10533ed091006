"""The verifiers environment `ascii-grid-maze`."""

from phantom_gym.adapters.verifiers import Listing

_listing = Listing("ascii-grid-maze", defaults={"reward": "published"})
load_environment, __getattr__ = _listing.load_environment, _listing.plugin
__all__ = ["Env", "Harness", "Taskset", "load_environment"]
