"""Private. Tokens → score matrices, in this process or on Triton servers."""
