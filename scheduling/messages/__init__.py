"""Reads the failure messages that schedulers and autoscalers write."""
