"""`naon app`: one server for people and for programs."""
