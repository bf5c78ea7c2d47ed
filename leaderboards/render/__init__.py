"""Tables and plots as files: Markdown, LaTeX, CSV, JSON and the HTML page."""
