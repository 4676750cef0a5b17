"""What a reviewer asks of a plan. Every answer comes from the plan alone."""
