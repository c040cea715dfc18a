"""Plain data that says how a table's named columns become numbers."""
