"""Private. Running any task over a corpus: outputs, resuming, shards and Ray."""
