"""The model. These files are copied beside a saved model, so see `remote_code` before adding an import."""
