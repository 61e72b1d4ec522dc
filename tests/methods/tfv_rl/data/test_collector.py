import datetime
import time
from http.server import BaseHTTPRequestHandler

import pytest

from fv_harness.errors import Failure, FvError
from fv_harness.methods.tfv_rl.config import CrawlConfig
from fv_harness.methods.tfv_rl.data.politifact.collector import crawl
from tests.support.articles import TOWNS, article, page, statement
from tests.support.files import read_jsonl
from tests.support.hub import serving

JUNE, MAY, APRIL, MARCH = PATHS = [
    f"/factchecks/2024/{month}/02/mayor/parks/" for month in ("jun", "may", "apr", "mar")
]


def listing(*paths):
    sidebar = statement("boxed", '<a href="/factchecks/2024/may/03/sidebar/">A claim.</a>')
    return sidebar + "".join(statement("is-medium", f'<a href="{path}">A claim.</a>') for path in paths)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        site = self.server
        site.asked.append(self.path)
        site.agents.add(self.headers["User-Agent"])
        faults = site.faults.get(self.path)
        status, headers = faults.pop(0) if faults else (200 if self.path in site.pages else 404, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(site.pages.get(self.path, "").encode())


@pytest.fixture
def site(data_dir):
    with serving(Handler) as server:
        server.asked, server.agents, server.faults = [], set(), {}
        server.pages = {path: page(article(town)) for path, town in zip(PATHS, TOWNS, strict=True)}
        server.pages |= {f"/factchecks/list/?page={n}": listing(*PATHS[n - 1 : n + 1]) for n in (1, 2, 3, 4)}
        yield server


@pytest.fixture
def waits(monkeypatch):
    """A clock that moves only by sleeping."""
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(time, "monotonic", lambda: sum(slept))
    return slept


def collect(site, start=(2024, 4, 2), **settings):
    config = CrawlConfig(site.url, datetime.date(*start), datetime.date(2024, 5, 2), **{"delay": 0} | settings)
    return {url.removeprefix(site.url): result for url, result in crawl(config).items()}


def test_only_the_date_range_is_fetched_and_the_list_is_read_no_further_than_needed(site):
    found = collect(site)
    assert {path: each.claim for path, each in found.items()} == {
        MAY: article(TOWNS[1])["claim"],
        APRIL: article(TOWNS[2])["claim"],
    }
    lists = [f"/factchecks/list/?page={number}" for number in (1, 2, 3)]
    assert site.asked == ["/robots.txt", lists[0], MAY, lists[1], APRIL, lists[2]]
    assert site.agents == {"fv_harness"}


def test_an_article_is_fetched_once_but_a_page_that_is_none_is_not_kept(site):
    good, site.pages[APRIL] = site.pages[APRIL], "<html>Back soon</html>"
    assert isinstance(collect(site)[APRIL], Failure)
    site.pages[APRIL] = good
    assert collect(site)[APRIL].rating == "false"
    assert (site.asked.count(MAY), site.asked.count(APRIL)) == (1, 2)


def test_robots_txt_is_obeyed_also_after_a_redirect(site):
    site.pages["/robots.txt"] = f"User-agent: *\nDisallow: {MAY}\n"
    site.faults[APRIL] = [(301, {"Location": MAY})]
    assert set(collect(site).values()) == {Failure("forbidden by robots.txt")}
    assert MAY not in site.asked


def test_a_redirect_to_another_site_is_not_followed(site):
    with serving(Handler) as other:
        site.faults[MAY] = [(302, {"Location": other.url + MAY})]
        assert collect(site)[MAY] == Failure("on another site")


def test_nothing_is_fetched_while_robots_txt_cannot_be_read(site):
    site.faults["/robots.txt"] = [(503, {})] * 3
    with pytest.raises(FvError, match=r"Cannot read the robots\.txt"):
        collect(site)
    assert set(site.asked) == {"/robots.txt"}


@pytest.mark.parametrize(("rule", "delay"), [("", 2), ("Crawl-delay: 5", 5), ("Crawl-delay: 1", 2)])
def test_requests_are_spaced_by_our_delay_or_the_sites_if_longer(site, waits, rule, delay):
    site.pages["/robots.txt"] = f"User-agent: *\n{rule}\n"
    collect(site, delay=2)
    assert waits == [0] + [delay] * (len(site.asked) - 1)


def test_a_busy_site_is_given_the_time_that_it_asks_for(site, waits):
    site.faults = {MAY: [(429, {"Retry-After": "30"})], APRIL: [(500, {})] * 3}
    found = collect(site)
    assert (found[MAY].rating, found[APRIL], max(waits)) == ("false", Failure("HTTP 500"), 30)


def test_a_list_that_ends_early_or_is_in_other_markup_is_reported(site, caplog):
    assert list(collect(site, start=(2020, 1, 1))) == [MAY, APRIL, MARCH]
    assert "The list ends at 2024-03-02" in caplog.text
    site.pages["/factchecks/list/?page=1"] = "<html>A new design</html>"
    with pytest.raises(FvError, match="markup that we know"):
        collect(site)


def test_the_stage_joins_the_crawl_to_the_files(site, fresh):
    wanted = f"collect.crawl={{site: '{site.url}', start: 2024-04-01, end: 2024-05-31, delay: 0}}"
    assert fresh.train(wanted, "--stage", "collect") == 0
    assert len(read_jsonl(fresh.output / "articles.jsonl")) == 12 + 2


def test_a_dry_run_reads_one_article_to_try_the_markup(site, fresh, capsys):
    wanted = f"collect.crawl={{site: '{site.url}', start: 2024-03-01, end: 2024-03-31, delay: 0}}"
    good, site.pages[JUNE] = site.pages[JUNE], "<html>A new design</html>"
    assert fresh.train(wanted, "--stage", "collect", "--dry-run") == 1
    assert "markup that we know" in capsys.readouterr().err
    site.pages[JUNE] = good
    assert fresh.train(wanted, "--stage", "collect", "--dry-run") == 0
    assert site.asked == ["/robots.txt", "/factchecks/list/?page=1", JUNE] * 2


def test_the_markup_of_2026_is_crawled_as_well(site):
    def check(size, claim, rating):
        return (
            f'<div class="{size}"><a class="pf-statement-person">A mayor</a>'
            f'<div class="pf-statement-quote"><p>{claim}</p></div>'
            f'<div class="pf-statement-meter"><img alt="{rating}"></div></div>'
        )

    related = check("pf-statement-sm", "Another claim.", "True")
    body = f'<div class="m-textblock"><p>Parks grew.</p>{related}<h2>Our ruling</h2><p>They did not double.</p></div>'
    site.pages = dict.fromkeys(
        (JUNE, MAY), related + check("pf-statement-lg", "Parks doubled.", "Pants on Fire!") + body
    )
    for address, path in {"/factchecks/list/?page=1": JUNE, "/factchecks/list/page/2/": MAY}.items():
        site.pages[address] = f'<a class="pf-statement-quote" href="{path}">A claim.</a>'
    found = crawl(CrawlConfig(site=site.url, start=datetime.date(2024, 5, 2), end=datetime.date(2024, 7, 1), delay=0))
    assert list(found) == [site.url + JUNE, site.url + MAY]
    assert {(each.claim, each.rating, each.speaker, each.evidence, each.ruling) for each in found.values()} == {
        ("Parks doubled.", "pants-on-fire", "A mayor", ("Parks grew.",), ("They did not double.",))
    }
