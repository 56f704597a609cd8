import sys

from envlag_trial import phase

sys.path.append("/usr/lib/python3/dist-packages")  # Debian 12 builds for Python 3.11, as the cells have

with phase("import"):
    import numpy as np

matrix = np.random.RandomState(0).standard_normal((500, 500))

with phase("warm-up"):
    matrix @ matrix

for _ in range(12):
    with phase("products", work=1, unit="call"):
        matrix @ matrix
