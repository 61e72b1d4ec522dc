"""Evaluate and train fact verifiers. This file runs at interpreter start: keep it empty."""
