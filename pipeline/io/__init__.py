"""Readers, record writers and the manifest."""
