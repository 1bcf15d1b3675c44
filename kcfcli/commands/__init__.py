"""One thin module a subcommand, and the options that they share."""
