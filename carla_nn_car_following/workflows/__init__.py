"""One function for each job. It takes a `Job`, gives an `Outcome`, and neither parses nor prints."""
