"""Reader for Cursor agent transcripts."""
