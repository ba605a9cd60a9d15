"""Files of symbols."""
