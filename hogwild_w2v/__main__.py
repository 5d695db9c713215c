"""The entry point. It imports the CLI late, so that Ctrl-C during the imports prints no traceback."""

import gc
import sys


def main() -> None:
    """Run the command in `sys.argv`. Exit with status 130 on Ctrl-C."""
    # Garbage collection passes over the imported modules, at import and at exit, take a quarter of a query's time.
    gc.set_threshold(200_000)
    try:
        from hogwild_w2v.cli import main as run_command

        run_command()
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
