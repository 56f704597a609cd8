"""Stops the nightly workflow where its matrix holds a secret, which the state would publish."""

import sys

from envlag.config.matrices import load_matrix
from envlag.model.errors import EnvlagError
from envlag.model.secrets import Secrets
from envlag.store.runs import without_logins

try:
    cells = load_matrix(sys.argv[1]).cells
except EnvlagError as error:
    sys.exit(str(error))
for cell in cells:
    if Secrets.of([without_logins(cell.environment).but(pass_env=())]).spellings:
        sys.exit(
            f"In {sys.argv[1]}, `env` or `params` of cell {cell.name} holds a value that looks secret, and"
            " the state would publish it. Name its variable under `pass_env` instead."
        )
