subdir('engine')
subdir('model')
subdir('device')
