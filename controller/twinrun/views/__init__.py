"""A finding in words and tables, and those as HTML, Markdown or JUnit XML."""
