"""The command line: flags, typed commands and console output."""
