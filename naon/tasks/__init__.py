"""Private. One file for each question about a document, and the pipeline that they share."""
