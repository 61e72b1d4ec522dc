"""`fv report`: runs lined up and tested, as tables, in each format."""
