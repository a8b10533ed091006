"""Where boards come from: drawn from a seed and certified, or read from JSON."""
