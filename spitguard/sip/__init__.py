"""SIP messages, SDP, transactions and dialogs. Bytes in, events out, no sockets."""
