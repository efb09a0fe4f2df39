// Built without PTX.
extern "C" __global__ void nothing() {}
