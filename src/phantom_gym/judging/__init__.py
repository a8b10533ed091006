"""The referee, which judges each call from what the player had been shown."""
