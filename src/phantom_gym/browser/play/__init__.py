"""Browser play. It needs no OpenEnv, and knows a game only through its Controls."""
