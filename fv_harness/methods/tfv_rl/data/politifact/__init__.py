"""PolitiFact's articles: crawled, saved, or as Fin-Fact holds them."""
