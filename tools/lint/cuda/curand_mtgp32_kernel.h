// clang's CUDA wrapper includes this header, which only a toolkit with cuRAND has. Nothing from it is needed.
