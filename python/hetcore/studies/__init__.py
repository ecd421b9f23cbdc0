"""Reproductions of publications."""
