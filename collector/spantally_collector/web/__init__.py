"""The web port: the scrape, the probes, the page and its API."""
