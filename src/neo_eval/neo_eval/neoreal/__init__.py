"""NeoReal: trials of policies on real arms, and their scores."""
