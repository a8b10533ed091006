"""The verifiers environment `night-depot`."""

from phantom_gym.adapters.verifiers import Listing

_listing = Listing("night-depot")
load_environment, __getattr__ = _listing.load_environment, _listing.plugin
__all__ = ["Env", "Harness", "Taskset", "load_environment"]
