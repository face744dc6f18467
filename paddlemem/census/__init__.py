"""What is reachable, from which name, and which line stores it there. Runs none of the user's code."""
