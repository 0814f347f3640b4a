"""Files that people bring and take away: tables, contacts and HTML reports."""
