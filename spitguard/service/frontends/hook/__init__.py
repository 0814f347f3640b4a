"""The socket that Kamailio's hook talks to."""
