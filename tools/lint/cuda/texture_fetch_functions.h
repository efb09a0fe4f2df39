// clang 19's CUDA wrapper includes this header, which CUDA 13 no longer has. Nothing from it is needed.
