"""Servers, processes and plugins that the tests share."""
