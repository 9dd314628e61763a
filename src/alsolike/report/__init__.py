"""Pages for people: the evaluation report, and the parts that any other page can reuse.

- `pages.environment(*packages)`: Jinja with autoescape and the number filters, over the shared templates
- `templates/base.html`, `style.css` and `parts.html` (the `card`, `cards`, `tile` and `figure` macros)
- `charts`: intervals, bars and curves, as inline SVG
"""

from alsolike.report.findings import Findings
from alsolike.report.writing import write_report

__all__ = ["Findings", "write_report"]
