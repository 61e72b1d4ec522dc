"""Invented fact-checks, as records and as pages in PolitiFact's markup."""

import json

TOWNS = ("Alderby", "Brackwater", "Corvale", "Dunmere")
SERVICES = ("parks", "buses", "libraries")
RATINGS = ("true", "false", "half-true")
RISES = {"true": "doubled", "false": "fell", "half-true": "rose a little"}


def article(town="Alderby", service="parks", rating="false", **changes):
    rise = RISES.get(rating, "changed")
    return {
        "claim": f"The town of {town} doubled its spending on {service} last year.",
        "rating": rating,
        "speaker": f"The mayor of {town}",
        "paragraphs": [
            f"The accounts of {town} show that spending on {service} {rise}.",
            "The mayor did not answer our letter.",
            f"An auditor has checked the figures for {service}.",
            "Our ruling",
            f"Spending on {service} in {town} {rise}.",
            "An auditor agrees.",
            f"We rate this claim {rating.replace('-', ' ').title()}.",
        ],
    } | changes


def articles():
    pairs = [(town, service) for town in TOWNS for service in SERVICES]
    return [article(*pair, RATINGS[(number + number // 3) % 3]) for number, pair in enumerate(pairs)]


def write_articles(path, records=None):
    path.write_text("".join(json.dumps(record) + "\n" for record in records or articles()), encoding="utf-8")
    return path


def statement(size, quote, rating="true", speaker="Somebody"):
    return f"""<article class="m-statement m-statement--{size}">
      <a class="m-statement__name"> {speaker} </a><div class="m-statement__quote">\n{quote}\n</div>
      <div class="m-statement__meter"><img alt="true"><picture><img alt="{rating}"></picture></div>
    </article>"""


def page(record):
    first, *rest = (f"<p>{text}</p>" for text in record["paragraphs"])
    inset = f"<section><h4>Featured</h4>{statement('is-medium', 'An unrelated claim.')}</section>"
    return f"""<html><body>{statement("boxed", "A claim in the sidebar.")}
      {statement("is-xlarge", record["claim"], record["rating"], record["speaker"])}
      <span class="m-author__date">May 2, 2024</span>
      <article class="m-textblock">{first}{inset}<p>RELATED: Another story</p>{"".join(rest)}</article></body></html>"""
