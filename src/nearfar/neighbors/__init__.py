"""The one exact search, and the one vote."""
