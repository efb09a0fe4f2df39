// Hands plain vectors to CUDA. With an argument, it then makes a real segmentation fault.
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void addOne(int* values, int count) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < count) ++values[i];
}

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::printf("%s\n", cudaGetErrorString(error));
  std::exit(1);
}

int main(int argumentCount, char**) {
  constexpr int count = 1 << 20;
  std::vector<int> large(count, 5), small(1024), registered(1024);
  check(cudaHostRegister(registered.data(), 4096, cudaHostRegisterDefault));
  int* onDevice = nullptr;
  check(cudaMalloc(&onDevice, 4096));

  addOne<<<count / 256, 256>>>(large.data(), count);
  check(cudaMemcpy(onDevice, large.data(), 4096, cudaMemcpyHostToDevice));
  check(cudaMemcpy(small.data(), onDevice, 4096, cudaMemcpyDeviceToHost));
  check(cudaMemcpyAsync(registered.data(), onDevice, 4096, cudaMemcpyDeviceToHost));
  for (std::vector<int>* values : {&large, &small, &registered}) addOne<<<4, 256>>>(values->data(), 1024);
  check(cudaDeviceSynchronize());
  check(cudaHostUnregister(registered.data()));
  std::printf("%d %d %d\n", large[1023] + large.back() - 6, small.back(), registered.back());
  std::fflush(stdout);
  if (argumentCount > 1) *reinterpret_cast<volatile int*>(64) = 1;
}
