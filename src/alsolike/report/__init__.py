"""Pages for people: the evaluation report, and the parts that any other page can reuse.

- `pages.environment(*packages)`: Jinja with autoescape and the number filters, over the shared templates
- `templates/base.html`, `style.css` and `parts.html` (the `card`, `cards`, `tile` and `figure` macros)
- `charts`: intervals, bars and curves, as inline SVG
"""
