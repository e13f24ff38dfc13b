"""The `walker` command. Each subcommand is a module with a ``main(arguments) -> int``."""
