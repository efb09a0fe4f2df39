// The kernels that Thrust and CUB bring into a program.
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>

#include <cub/device/device_scan.cuh>

int sortScanAndReduce(int* keys, int count, void* scratch, size_t scratchBytes) {
  thrust::sort(thrust::device, keys, keys + count);
  cub::DeviceScan::InclusiveSum(scratch, scratchBytes, keys, keys, count);
  return thrust::reduce(thrust::device, keys, keys + count);
}
