"""Live clusters: watching them into the database, their history, and freezing them into snapshots."""
