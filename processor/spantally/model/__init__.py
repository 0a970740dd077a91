"""The data that every other part passes around. It imports nothing else of ours."""
