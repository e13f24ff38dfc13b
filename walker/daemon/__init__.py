"""The services that `twistd walker` runs."""
