"""Plans a run and plays it: settings, entrants, the driver and the cost limit."""
