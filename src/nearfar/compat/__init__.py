"""Other libraries' interfaces over nearfar's learners."""
