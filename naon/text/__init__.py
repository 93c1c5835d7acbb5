"""Private. Text → sentences, their layout and their tokens."""
