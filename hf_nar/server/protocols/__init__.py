"""The routes: a module for each protocol, and one for the page."""
