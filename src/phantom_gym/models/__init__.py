"""Models behind providers: the client, its errors, prices and credentials."""
