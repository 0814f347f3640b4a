"""Tells people of messages and of trouble: by email, ntfy, webhooks and all else that Apprise reaches."""
