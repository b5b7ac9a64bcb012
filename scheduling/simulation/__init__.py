"""What happens if the cluster changes: scenarios, capacity and resilience."""
