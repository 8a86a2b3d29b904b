"""Images for the user's own photos and training code."""
