"""Files of predictions: `fv score` reads them, and `fv submit` writes them."""
