"""One file for each kube-scheduler plugin."""
