"""Brings what an older spantally stored to today's format. Only this package knows the older formats."""
