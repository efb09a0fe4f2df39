// Device code that separate_test.cu uses from another file.
__device__ int separateAddend = 11;

__device__ int separateStep(int value) {
  return 2 * value + separateAddend;
}
