"""The command line: `python -m keml_tf.main`, installed as `keml-tf`."""

import io
import os
import shlex
import sys
from collections.abc import Sequence

from keml_tf.cli import commands, flags, help_text
from keml_tf.common import process, signals
from keml_tf.errors import UserError

_HELP_FLAGS = {"--help", "-h", "--helpfull"}
# A shell's statuses for SIGINT and SIGPIPE.
_INTERRUPTED_STATUS = 130
_BROKEN_PIPE_STATUS = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command, by default that of `sys.argv`, and returns its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        process.skip_final_garbage_collection()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # like the input, whatever the locale
    command = None
    try:
        if _HELP_FLAGS.intersection(arguments):
            print(help_text.format_help())
        else:
            with signals.propagate_interrupts(), process.log_to_stderr():
                command = commands.build_command(flags.parse_flags(arguments))
                process.configure_process()
                from keml_tf.cli import handlers  # imports pandas, which a bad flag does not need

                handlers.run_command(command)
        sys.stdout.flush()
    except UserError as error:
        print(f"Error: {error.command_line_message}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # the pipe's reader, such as head, has exited
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE_STATUS
    except OSError as error:
        location = f"{error.filename}: " if error.filename else ""
        cause = error.strerror or error
        print(f"Error: {location}{cause}. Correct that and run again.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        if isinstance(command, commands.TrainCommand):
            line = f"{process.get_program_name()} {shlex.join(arguments)}"
            print(f"Training resumes from its last checkpoint with:\n  {line}", file=sys.stderr)
        return _INTERRUPTED_STATUS
    return 0


if __name__ == "__main__":
    sys.exit(main())
