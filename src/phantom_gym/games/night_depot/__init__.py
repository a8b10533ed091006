"""Night Depot: read a long stream of reports, and say where each ordered crate is."""
