description: A Tune sweep over the learning rate of a linear model, two trials at a time
script: main.py
needs: [ray, numpy]
phases: true
params: {trials: 4, epochs: 3, size: 600}
deadline: 10m
