"""The values that pass between the engine and its parts."""
