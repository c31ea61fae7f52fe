"""From SymPy to a tape of instructions, and the compiled machine that runs any tape."""
