description: What numpy says about its BLAS
script: main.py
needs: [numpy]
phases: true
deadline: 2m
