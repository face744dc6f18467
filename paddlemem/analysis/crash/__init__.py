"""Why a recorded run died."""
