"""Installs and starts a site's control plane, and boots servers on it."""
