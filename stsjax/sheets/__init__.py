"""Read a user's table into pairs, and write results back into it."""
