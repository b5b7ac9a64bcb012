"""Who a visitor is, and the one rule for what they may do."""
