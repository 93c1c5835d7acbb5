"""Private. Pieces of extracted text → their order, and prose. It runs no model itself."""
