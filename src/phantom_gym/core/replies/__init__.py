"""How moves are written in text, by our prompts and by each model family."""
