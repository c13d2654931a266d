"""This package serves the page of `stsjax mark`, which is a view on `Grades` and a file of labels."""
