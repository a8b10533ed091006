"""What the games of walking on a grid share."""
