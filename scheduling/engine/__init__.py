"""The scheduling cycle: filter, then score or preempt."""
