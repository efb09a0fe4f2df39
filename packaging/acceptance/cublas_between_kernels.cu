// Kernel, cublasSgemm, kernel, with no wait between them: a library that adsm cannot see into must be ordered
// with adsm's own work. It runs on cudaMalloc memory, as an unmodified program would, and on shared memory
// through the scope. cuBLAS is loaded at run time, so that the acceptance pack is built and starts without
// it.
#include <adsm/adsm.h>

#include <vector>

#include "apps/examples/example.hpp"
#include "os/library.hpp"

namespace {

constexpr int side = 500;
constexpr int cells = side * side;
constexpr std::size_t bytes = cells * sizeof(float);
constexpr int skippedStatus = 77;

// Small whole numbers, so that the product is exact.
__host__ __device__ float leftValue(int index) {
  return static_cast<float>(index % 7 - 2);
}
__host__ __device__ float rightValue(int index) {
  return static_cast<float>(index % 11 - 4);
}

__global__ void fill(float* left, float* right) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= cells) return;
  left[index] = leftValue(index);
  right[index] = rightValue(index);
}

__global__ void addOne(float* values) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < cells) values[index] += 1;
}

void require(int status, const char* call) {
  if (status == 0) return;
  std::fprintf(stderr, "error: %s returned %d\n", call, status);
  std::exit(EXIT_FAILURE);
}

class Cublas {
 public:
  explicit Cublas(const adsm::os::Library& library) : sgemm_(library.find<Sgemm>("cublasSgemm_v2")) {
    require(library.find<int (*)(void**)>("cublasCreate_v2")(&handle_), "cublasCreate");
  }

  void multiply(const float* left, const float* right, float* product) const {
    constexpr int notTransposed = 0;
    const float one = 1;
    const float zero = 0;
    require(sgemm_(handle_, notTransposed, notTransposed, side, side, side, &one, left, side, right, side,
                   &zero, product, side),
            "cublasSgemm");
  }

 private:
  using Sgemm = int (*)(void*, int, int, int, int, int, const float*, const float*, int, const float*, int,
                        const float*, float*, int);
  Sgemm sgemm_;
  void* handle_ = nullptr;
};

// cuBLAS stores matrices by columns.
std::size_t countWrong(const float* result) {
  std::size_t wrong = 0;
  for (int cell = 0; cell < cells; ++cell) {
    float expected = 1;
    for (int term = 0; term < side; ++term) {
      expected += leftValue(term * side + cell % side) * rightValue(cell / side * side + term);
    }
    wrong += result[cell] != expected;
  }
  return wrong;
}

std::size_t onDeviceMemory(const Cublas& cublas) {
  float *left = nullptr, *right = nullptr, *product = nullptr;
  for (float** matrix : {&left, &right, &product}) require(cudaMalloc(matrix, bytes), "cudaMalloc");
  fill<<<blocksFor(cells, 256), 256>>>(left, right);
  cublas.multiply(left, right, product);
  addOne<<<blocksFor(cells, 256), 256>>>(product);
  require(cudaGetLastError(), "a launch");
  std::vector<float> result(cells);
  require(cudaMemcpy(result.data(), product, bytes, cudaMemcpyDeviceToHost), "cudaMemcpy");
  return countWrong(result.data());
}

float* beginAccess(const float* matrix, adsmAccess_t access) {
  void* onDevice = nullptr;
  check(adsmDeviceAccessBegin(&onDevice, matrix, bytes, access, nullptr));
  return static_cast<float*>(onDevice);
}

std::size_t onSharedMemory(const Cublas& cublas) {
  auto* left = allocate<float>(cells);
  auto* right = allocate<float>(cells);
  auto* product = allocate<float>(cells);
  fill<<<blocksFor(cells, 256), 256>>>(left, right);
  cublas.multiply(beginAccess(left, adsmAccessRead), beginAccess(right, adsmAccessRead),
                  beginAccess(product, adsmAccessWrite));
  for (const float* matrix : {left, right, product}) check(adsmDeviceAccessEnd(matrix));
  addOne<<<blocksFor(cells, 256), 256>>>(product);
  require(cudaGetLastError(), "a launch");
  return countWrong(product);
}

}  // namespace

int main() {
  std::string failure;
  const auto library = adsm::os::Library::open("libcublas.so.13", failure);
  if (!library) {
    std::printf("skipped: %s\n", failure.c_str());
    return skippedStatus;
  }
  const Cublas cublas(*library);
  const std::size_t wrongOnDevice = onDeviceMemory(cublas);
  const std::size_t wrongOnShared = onSharedMemory(cublas);
  std::printf("wrong on cudaMalloc memory: %zu; on shared memory: %zu\n", wrongOnDevice, wrongOnShared);
  return report(wrongOnDevice + wrongOnShared, 2 * std::size_t{cells});
}
