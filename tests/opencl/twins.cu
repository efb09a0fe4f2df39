// twins cuda|opencl|both stencil|product SIZE: the same kernel and the same copies through either API.
// Prints a checksum of each result.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

constexpr int tile = 16, steps = 6;

// Each kernel's text serves both languages.
#define TWINS(...) __VA_ARGS__ const char* const source = #__VA_ARGS__;
#define KERNEL __global__
#define GLOBAL
#define LOCAL __shared__
#define X (blockIdx.x * blockDim.x + threadIdx.x)
#define Y (blockIdx.y * blockDim.y + threadIdx.y)
#define BARRIER __syncthreads()
const char* const inOpencl =
    "-DKERNEL=kernel -DGLOBAL=global -DLOCAL=local -DX=get_global_id(0) -DY=get_global_id(1) "
    "-DBARRIER=barrier(CLK_LOCAL_MEM_FENCE) -Dtile=16";

// clang-format off
TWINS(
KERNEL void stencil(GLOBAL float* out, GLOBAL const float* in, GLOBAL const float* unused, int n) {
  const int x = X, y = Y;
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  out[y * n + x] = in[(y - 1) * n + x] + in[(y + 1) * n + x] - in[y * n + x - 1] - in[y * n + x + 1];
}

KERNEL void product(GLOBAL float* out, GLOBAL const float* left, GLOBAL const float* right, int n) {
  LOCAL float a[tile][tile], b[tile][tile];
  const int x = X, y = Y, column = x % tile, row = y % tile;
  float sum = 0;
  for (int first = 0; first < n; first += tile) {
    a[row][column] = left[y * n + first + column];
    b[row][column] = right[(first + row) * n + x];
    BARRIER;
    for (int k = 0; k < tile; ++k) sum += a[row][k] * b[k][column];
    BARRIER;
  }
  out[y * n + x] = sum;
})
// clang-format on

void check(int status) {
  if (status == 0) return;
  std::fprintf(stderr, "a call failed with %d\n", status);
  std::exit(1);
}

// Both leave the result in `values`. A stencil's steps go to and fro between the first two arrays.
void runCuda(bool isStencil, int n, std::vector<float>& values) {
  const size_t bytes = values.size() * sizeof(float);
  float* arrays[3] = {};
  for (float*& array : arrays) check(cudaMalloc(&array, bytes));
  for (int index = isStencil ? 0 : 1, end = index + 2; index < end; ++index)
    check(cudaMemcpy(arrays[index], values.data(), bytes, cudaMemcpyHostToDevice));
  for (int step = 0; step < (isStencil ? steps : 1); ++step) {
    if (step != 0) std::swap(arrays[0], arrays[1]);
    (isStencil ? stencil : product)<<<dim3(n / tile, n / tile), dim3(tile, tile)>>>(arrays[0], arrays[1],
                                                                                    arrays[2], n);
  }
  check(cudaMemcpy(values.data(), arrays[0], bytes, cudaMemcpyDeviceToHost));
}

void runOpencl(bool isStencil, int n, std::vector<float>& values) {
  const size_t bytes = values.size() * sizeof(float), global[] = {size_t(n), size_t(n)},
               local[] = {tile, tile};
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  check(clGetPlatformIDs(1, &platform, nullptr));
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  const char* text = source;
  cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
  check(clBuildProgram(program, 0, nullptr, inOpencl, nullptr, nullptr));
  cl_kernel kernel = clCreateKernel(program, isStencil ? "stencil" : "product", nullptr);

  cl_mem arrays[3] = {};
  for (cl_mem& array : arrays) array = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, nullptr);
  for (int index = isStencil ? 0 : 1, end = index + 2; index < end; ++index)
    check(clEnqueueWriteBuffer(queue, arrays[index], CL_TRUE, 0, bytes, values.data(), 0, nullptr, nullptr));
  for (int step = 0; step < (isStencil ? steps : 1); ++step) {
    if (step != 0) std::swap(arrays[0], arrays[1]);
    for (int index = 0; index < 3; ++index)
      check(clSetKernelArg(kernel, index, sizeof(cl_mem), &arrays[index]));
    check(clSetKernelArg(kernel, 3, sizeof n, &n));
    check(clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, global, local, 0, nullptr, nullptr));
  }
  check(clEnqueueReadBuffer(queue, arrays[0], CL_TRUE, 0, bytes, values.data(), 0, nullptr, nullptr));
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string api = argv[1], kernel = argv[2];
  const int n = std::atoi(argv[3]) / tile * tile;
  for (const auto run : {runCuda, runOpencl}) {
    if (api == (run == runCuda ? "opencl" : "cuda")) continue;
    // Small integers, so that no sum rounds.
    std::vector<float> values(size_t(n) * n);
    for (size_t index = 0; index < values.size(); ++index) values[index] = float(index * index % 13);
    run(kernel == "stencil", n, values);
    double checksum = 0;
    for (size_t index = 0; index < values.size(); ++index) checksum += values[index] * double(index % 1021);
    std::printf("%.0f\n", checksum);
  }
}
