"""One training run: its session, initializer, back end, resolved settings and recorded results."""
