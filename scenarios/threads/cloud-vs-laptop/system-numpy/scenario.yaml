description: Matrix products in Debian's own numpy, on the system's BLAS
script: main.py
phases: true
