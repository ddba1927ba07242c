"""Fail if a page of the built site needs the network, has a dead link, or isn't in the sidebar."""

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
        return url.scheme != "data"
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
listed = {
    (SITE / tag["href"]).resolve() for tag in parsed(SITE / "index.html").select("#quarto-sidebar a[href]")
}
dead += [f"{page.relative_to(SITE)}: not in nbs/_quarto.yml" for page in pages if page not in listed]
print(*dead, f"{len(pages)} pages, {len(links)} links, {len(dead)} dead", sep="\n")
sys.exit(bool(dead) or not pages)
