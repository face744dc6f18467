"""Who uses each device, what makes up the peak of a step, and what would lower it."""
