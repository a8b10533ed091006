"""Frozen Lake: cross the ice from one corner to the other without stepping into a hole."""
