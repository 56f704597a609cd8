description: The cases of `doctor --gpu`, in plain torch. The parameter `case` picks one
script: main.py
needs: [torch]
phases: true
params: {case: training, seconds: 3}
deadline: 2m
