// Kernels with many ways of forming and using an address. The tests of the reader and of the rewriter share
// them.
#include <cuda_fp16.h>

#include <cassert>
#include <cstdio>
#include <new>

struct Node {
  Node* next;
  long value;
};

struct Views {
  const int* in;
  int count;
  int* out;
};

struct Shape {
  __device__ virtual int area() const = 0;
  int side;
};
struct Square : Shape {
  __device__ int area() const override { return side * side; }
};
struct Strip : Shape {
  __device__ int area() const override { return side; }
};

struct alignas(Shape) ShapeStorage {
  char bytes[sizeof(Shape)];
};

struct __attribute__((packed)) Unaligned {
  char tag;
  const int* pointer;
};

__device__ int table[4] = {10, 20, 30, 40};
__device__ const int* tableCursor = &table[2];
__device__ Unaligned unaligned = {'u', &table[1]};
__device__ const char* greeting = "hello";
__managed__ int counter;
__constant__ int weights[3] = {2, 3, 5};
__constant__ const int* constantCursor = &table[3];

__device__ __noinline__ int twice(int x) {
  return 2 * x;
}
__device__ __noinline__ int negated(int x) {
  return -x;
}
__device__ int (*operations[2])(int) = {twice, negated};

__device__ __noinline__ long sumFrom(const Node* node) {
  return node == nullptr ? 0 : node->value + sumFrom(node->next);
}

__device__ __noinline__ void increment(int* anywhere) {
  ++*anywhere;
}

__device__ __forceinline__ int threadId() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}

extern "C" {

__global__ void saxpy(int n, float a, const float* __restrict__ x, float* y) {
  for (int i = threadId(); i < n; i += gridDim.x * blockDim.x) y[i] += a * x[i];
}

__global__ void matrixProduct(const float* a, const float* b, float* c, int n) {
  __shared__ float left[16][16], right[16][16];
  const int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; k += 16) {
    left[threadIdx.y][threadIdx.x] = a[row * n + k + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = b[(k + threadIdx.y) * n + column];
    __syncthreads();
    for (int j = 0; j < 16; ++j) sum += left[threadIdx.y][j] * right[j][threadIdx.x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

__global__ void stencil(const double* in, double* out, size_t width) {
  const size_t i = (blockIdx.y + 1) * width + threadId() + 1;
  out[i] = in[i - 1] + in[i + 1] + in[i - width] + in[i + width];
}

__global__ void gather(const int4* in, const int* indices, int4* out) {
  out[threadId()] = in[indices[threadId()]];
}

__global__ void reduce(const __half* in, float* total, int n) {
  extern __shared__ float partial[];
  float sum = 0;
#pragma unroll 1
  for (int i = threadId(); i < n; i += gridDim.x * blockDim.x) sum += sinf(__half2float(__ldg(in + i)));
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  partial[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x % 32 == 0) atomicAdd(total, partial[threadIdx.x]);
}

__global__ void recordPlace(uint3* blocks, uint3* grids) {
  const unsigned index = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  blocks[index] = blockIdx;
  grids[index] = gridDim;
}

__global__ void copyViews(Views views) {
  for (const int* from = views.in; from != views.in + views.count; ++from) *views.out++ = *from;
}

__global__ void linkNodes(Node* nodes, int count) {
  Node* const node = nodes + threadId();
  *node = {threadId() + 1 < count ? node + 1 : nullptr, threadId()};
}

__global__ void sumList(const Node* head, long* sum) {
  *sum = sumFrom(head);
}

__global__ void observePointers(int* first, int* second, long* facts) {
  *first = *second;
  facts[0] = second - first;
  facts[1] = first < second;
  facts[2] = reinterpret_cast<long>(first + 1);
  facts[3] = __isGlobal(first);
}

__global__ void incrementInEverySpace(int* first, int* second, int which) {
  __shared__ int inShared;
  int inLocal = 100;
  inShared = 200;
  int* const choices[] = {first, second, &inShared, &inLocal};
  for (int i = 0; i < 4; ++i) increment(choices[(i + which) % 4]);
  first[1] = inShared + inLocal;
}

__global__ void useVariables(long* out, int index) {
  out[0] = table[index] * weights[index];
  out[1] = *tableCursor;
  out[2] = *constantCursor;
  out[3] = *unaligned.pointer;
  out[4] = static_cast<unsigned char>(greeting[index]);
  out[5] = reinterpret_cast<long>(&table[3]);
  table[3] = 41;
  atomicAdd(&counter, 7);
}

__global__ void publishConstant(const int** out) {
  *out = &weights[1];
}

__global__ void makeShapes(ShapeStorage* shapes, int (**operation)(int)) {
  (new (shapes) Square)->side = 6;
  (new (shapes + 1) Strip)->side = 7;
  *operation = negated;
}

__global__ void measureShapes(const ShapeStorage* shapes, int (**operation)(int), int* out) {
  const auto* shape = reinterpret_cast<const Shape*>(shapes + threadIdx.x);
  out[threadIdx.x] = (*operation)(shape->area()) + operations[threadIdx.x](1000);
}

__global__ void printNumber(const int* number) {
  assert(*number != 0);
  printf("%d%%s\n", *number);
}

__global__ void printStrings(const char* format, const char* text) {
  printf("%c %5.1f %s %lld %hd %% %s %p\n", 'a', 2.5, text, 1LL << 40, short{3}, "literal", text);
  printf(format, 7, text + 1);
}

}  // extern "C"
