"""Fail if a page of the built site links to a file or an anchor that isn't there."""

import sys
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup

SITE = Path("_docs").resolve()


@cache
def parsed(page: Path) -> BeautifulSoup:
    return BeautifulSoup(page.read_bytes(), "html.parser")


def is_dead(page: Path, link: str) -> bool:
    url = urlsplit(link)
    if url.scheme:
        return url.scheme != "data" and not url.path.endswith(".js")  # only Quarto's scripts are outside
    target = (
        (SITE / url.path[1:] if url.path.startswith("/") else page.parent / unquote(url.path)).resolve()
        if url.path
        else page
    )
    return not target.exists() or bool(url.fragment and not parsed(target).find(id=unquote(url.fragment)))


pages = sorted(SITE.rglob("*.html"))
links = {
    (page, tag[key]) for page in pages for key in ("href", "src") for tag in parsed(page).select(f"[{key}]")
}
dead = sorted(f"{page.relative_to(SITE)}: {link}" for page, link in links if is_dead(page, link))
print(*dead, f"{len(pages)} pages, {len(links)} links, {len(dead)} dead", sep="\n")
sys.exit(bool(dead) or not pages)
