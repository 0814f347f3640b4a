"""Where the message of a caller who was stopped belongs: played to the line, in the inbox, or in spam."""
