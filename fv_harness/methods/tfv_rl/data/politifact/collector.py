"""A polite crawl of PolitiFact's list of fact-checks, which runs from new to old."""

import datetime
import hashlib
import itertools
import logging
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import urldefrag, urljoin, urlsplit

import requests
from protego import Protego
from tqdm.auto import tqdm

from fv_harness._util.files import atomic_path, cache_dir
from fv_harness.errors import Failure, FvError
from fv_harness.methods.tfv_rl.config import CrawlConfig
from fv_harness.methods.tfv_rl.data.articles import Article
from fv_harness.methods.tfv_rl.data.politifact.markup import FIRST_LIST_PAGE, parse_page, read_list

CACHE_FORMAT = 1

logger = logging.getLogger(__name__)

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATED = re.compile(rf"/factchecks/(\d{{4}})/({'|'.join(_MONTHS)})/(\d\d?)/")
_MOST_REDIRECTS = 3
_NOT_FOUND = Failure("HTTP 404")


class Site:
    """Fetches one site's pages, one at a time, as far and as fast as its robots.txt allows."""

    def __init__(self, config: CrawlConfig, session: requests.Session) -> None:
        self._config, self._session = config, session
        self._delay, self._next_request = config.delay, 0.0
        self._robots = Protego.parse("")
        rules = self.get(urljoin(config.site, "/robots.txt"))
        if not isinstance(rules, Failure):
            self._robots = Protego.parse(rules.decode("utf-8-sig", errors="replace"))
        elif rules != _NOT_FOUND:
            raise FvError(f"Cannot read the robots.txt of {config.site} ({rules.reason}), so nothing was fetched.")
        rate = self._robots.request_rate(config.user_agent)
        asked = self._robots.crawl_delay(config.user_agent) or 0, rate.seconds / rate.requests if rate else 0
        self._delay = max(config.delay, *asked)
        self._next_request = time.monotonic() + self._delay

    def get(self, url: str) -> bytes | Failure:
        """A page's bytes. Redirects are followed here, so that they too obey the rules."""
        for _ in range(_MOST_REDIRECTS + 1):
            if _host(url) != _host(self._config.site):
                return Failure("on another site")
            if not self._robots.can_fetch(url, self._config.user_agent):
                return Failure("forbidden by robots.txt")
            response = self._request(url)
            if isinstance(response, Failure):
                return response
            if not response.is_redirect:
                return response.content if response.status_code == 200 else Failure(f"HTTP {response.status_code}")
            url = urljoin(url, response.headers["Location"])
        return Failure("too many redirects")

    def _request(self, url: str) -> requests.Response | Failure:
        headers = {"User-Agent": self._config.user_agent}
        for attempt in range(self._config.attempts):
            time.sleep(max(0.0, self._next_request - time.monotonic()))
            pause = self._delay * 2 ** (attempt + 1)
            try:
                response = self._session.get(url, headers=headers, timeout=self._config.timeout, allow_redirects=False)
            except requests.RequestException as error:
                failure = Failure(type(error).__name__)
            else:
                if response.status_code != 429 and response.status_code < 500:
                    self._next_request = time.monotonic() + self._delay
                    return response
                failure = Failure(f"HTTP {response.status_code}")
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = max(pause, int(asked))
            self._next_request = time.monotonic() + pause
        return failure


def crawl(config: CrawlConfig) -> dict[str, Article | Failure]:
    """Each listed fact-check in the date range, by address. An article is fetched once, ever."""
    with requests.Session() as session:
        site = Site(config, session)
        return {url: _article(site, url) for url in tqdm(_addresses(site, config), "Collecting", unit=" articles")}


def check_site(config: CrawlConfig) -> None:
    """Reads the newest fact-check, as a crawl would, to see that the site allows it and has the markup that we know."""
    with requests.Session() as session:
        site = Site(config, session)
        url = next(_addresses(site, replace(config, start=datetime.date.min, end=datetime.date.max)))
        if isinstance(article := _article(site, url), Failure):
            raise FvError(f"Cannot read {url} ({article.reason}). Save pages and name them instead.")


def _addresses(site: Site, config: CrawlConfig) -> Iterator[str]:
    seen: dict[str, datetime.date] = {}
    path = FIRST_LIST_PAGE
    for number in itertools.count(1):
        address = urljoin(config.site, path.format(number))
        page = site.get(address)
        if page == _NOT_FOUND and number > 1:
            break
        if isinstance(page, Failure):
            raise FvError(f"Cannot read {address} ({page.reason}). Pages fetched so far are kept.")
        listed, path = read_list(page)
        links = [urldefrag(urljoin(address, link)).url for link in listed]
        dates = {link: date for link in links if link not in seen and (date := _date(link))}
        if not dates and number == 1:
            raise FvError(
                f"{address} lists no fact-check in the markup that we know. Save pages and name them instead."
            )
        if not dates:
            break
        seen |= dates
        yield from (link for link, date in dates.items() if config.start <= date <= config.end)
        if all(date < config.start for date in dates.values()):
            return
    # An error page sent with status 200 looks just like the list's end.
    if min(seen.values()) > config.start:
        logger.warning("The list ends at %s, so nothing older was collected.", min(seen.values()))


def _host(url: str) -> str:
    """The site's own links leave out the www that it is asked under."""
    return urlsplit(url).netloc.removeprefix("www.")


def _date(url: str) -> datetime.date | None:
    match = _DATED.search(url)
    return datetime.date(int(match[1]), _MONTHS.index(match[2]) + 1, int(match[3])) if match else None


def _article(site: Site, url: str) -> Article | Failure:
    path = cache_dir() / "pages" / f"v{CACHE_FORMAT}" / f"{hashlib.sha256(url.encode()).hexdigest()}.html"
    page = path.read_bytes() if path.exists() else site.get(url)
    if isinstance(page, Failure):
        return page
    try:
        article = parse_page(page)
    except FvError as error:
        # Not cached: it may be an error page sent with status 200.
        return Failure(str(error))
    if not path.exists():
        with atomic_path(path) as temporary:
            temporary.write_bytes(page)
    return article
