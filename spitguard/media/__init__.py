"""RTP, G.711, key presses and prompts. No sockets."""
