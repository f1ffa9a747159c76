"""From origins, matches, edits and reviews to what is in force. Nothing here reads or writes a file."""
