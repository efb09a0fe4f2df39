subdir('engine')
subdir('device')
