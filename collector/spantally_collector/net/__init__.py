"""What the three ports share."""
