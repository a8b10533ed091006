"""Dark Lake: cross a lake again and again, from the memory of a map that was shown once."""
