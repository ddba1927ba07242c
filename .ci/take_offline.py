"""Remove the scripts that Quarto links from the web for notebook widgets. No page has a widget."""

import re
from pathlib import Path

WIDGET_SCRIPTS = re.compile(
    rb'<script src="https://[^"]*/(?:require|jquery)\.min\.js"[^>]*></script>'
    rb"|<script[^>]*>define\('jquery'.*?</script>"
)

for page in Path("_docs").rglob("*.html"):
    page.write_bytes(WIDGET_SCRIPTS.sub(b"", page.read_bytes()))
