"""Programs on third-party frameworks, killed and restored."""
