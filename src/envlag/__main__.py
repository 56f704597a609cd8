"""`python -m envlag` is the `envlag` command."""

from envlag.cli.program import main

if __name__ == "__main__":
    main()
