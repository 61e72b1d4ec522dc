"""What a claim shares with its copies and variants, which must not fall on both sides of a split."""

from fv_harness.claims import Claim, letters_and_digits

Tie = tuple[str, str]


def wording(claim: Claim) -> Tie:
    """What a copy would share with it."""
    return "text", letters_and_digits(claim.text)


def ties(claim: Claim) -> set[Tie]:
    """Its wording, cluster and pages. SciFact has claims in one split and their negations in another."""
    pages = {*claim.pages, *(ref.page for refs in claim.evidence for ref in refs)}
    cluster = [("cluster", claim.cluster)] if claim.cluster else []
    return {wording(claim), *cluster, *(("page", page) for page in pages)}
