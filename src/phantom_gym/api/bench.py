from phantom_gym.api.evaluate import bench

__all__ = ["bench"]
