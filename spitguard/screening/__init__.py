"""From an INVITE to a decision: fields, numbers, rules, campaigns, drift, the Gatekeeper."""
