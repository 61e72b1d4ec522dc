"""One module a subcommand. Each imports what is heavy only when it runs, so that `fv` starts at once."""
