"""What `fv train` trains. Each package has a config, a pipeline and recipes."""
