"""The new method that docs/architecture.md shows, which takes the shared tests with the others."""

import re
from pathlib import Path

_PAGE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")
exec(re.findall(r"```python\n(.*?)```", _PAGE, re.DOTALL)[0])
