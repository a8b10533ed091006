from phantom_gym.api.evaluate import horizon

__all__ = ["horizon"]
