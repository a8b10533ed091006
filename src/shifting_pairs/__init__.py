"""The verifiers environment `shifting-pairs`."""

from phantom_gym.adapters.verifiers import Listing

_listing = Listing("shifting-pairs")
load_environment, __getattr__ = _listing.load_environment, _listing.plugin
__all__ = ["Env", "Harness", "Taskset", "load_environment"]
