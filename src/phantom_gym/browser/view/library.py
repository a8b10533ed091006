from phantom_gym.browser.view.app import Library

__all__ = ["Library"]
