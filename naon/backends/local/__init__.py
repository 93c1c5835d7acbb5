"""Private. The back end that runs the model in this process."""
