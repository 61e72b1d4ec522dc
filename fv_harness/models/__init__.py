"""Hub models and how they run, the endpoint client, and the record of how a model was trained."""
