"""Plans a run and plays it: settings, players, the driver and the cost limit."""
