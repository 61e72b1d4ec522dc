"""From fact-checks and labelled claims to examples."""
