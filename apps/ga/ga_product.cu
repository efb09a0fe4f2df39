// C = A B, block by block. Each rank takes the next block of C from a shared counter whenever it is free, so
// a rank with faster GPUs does more of them.
#include <ga.h>

#include <algorithm>
#include <vector>

#include "apps/examples/example.hpp"

// All three have rows of `pitch` elements.
__global__ void addProduct(double* c, const double* a, const double* b, int rows, int columns, int depth,
                           int pitch, bool isFirst) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= rows || column >= columns) return;
  double sum = isFirst ? 0 : c[row * pitch + column];
  for (int inner = 0; inner < depth; ++inner) sum += a[row * pitch + inner] * b[inner * pitch + column];
  c[row * pitch + column] = sum;
}

double elementOf(int matrix, long row, long column) {
  return static_cast<double>((row * (3 + matrix) + column * 5) % 11 - 5);
}

int createMatrix(int size, int matrix) {
  const int dims[] = {size, size}, handle = NGA_Create(C_DBL, 2, dims, "factor", nullptr);
  int lo[2], hi[2], pitch = 0;
  double* own = nullptr;
  NGA_Distribution(handle, GA_Nodeid(), lo, hi);
  NGA_Access(handle, lo, hi, &own, &pitch);
  for (long row = lo[0]; row <= hi[0]; ++row) {
    for (long column = lo[1]; column <= hi[1]; ++column)
      own[(row - lo[0]) * pitch + column - lo[1]] = elementOf(matrix, row, column);
  }
  NGA_Release_update(handle, lo, hi);
  return handle;
}

std::size_t compare(int c, int size) {
  std::vector<double> found(size), expected(size);
  std::size_t wrong = 0;
  for (int row = 0; row < size; ++row) {
    const int lo[] = {row, 0}, hi[] = {row, size - 1};
    NGA_Get(c, lo, hi, found.data(), &size);
    std::ranges::fill(expected, 0);
    for (int inner = 0; inner < size; ++inner) {
      for (int column = 0; column < size; ++column)
        expected[column] += elementOf(0, row, inner) * elementOf(1, inner, column);
    }
    for (int column = 0; column < size; ++column) wrong += found[column] != expected[column];
  }
  return wrong;
}

int main(int argc, char** argv) {
  Arguments arguments(argc, argv, "ga_product [SIZE [BLOCK]]");
  const int size = arguments.number(600, 1, 1 << 15), block = arguments.number(128, 1, 1 << 14);
  GA_Initialize_args(&argc, &argv);
  const int a = createMatrix(size, 0), b = createMatrix(size, 1), c = GA_Duplicate(a, "product");
  const int zero = 0, one = 1, counter = NGA_Create(C_LONG, 1, &one, "next block", nullptr),
            blocks = (size + block - 1) / block;

  // Gets fill these, kernels use them and a put reads the result, all through the same pointers.
  double *left = allocate<double>(block * block), *right = allocate<double>(block * block),
         *result = allocate<double>(block * block);
  std::vector<int> done(GA_Nnodes());
  for (long task = 0; (task = NGA_Read_inc(counter, &zero, 1)) < long{blocks} * blocks; ++done[GA_Nodeid()]) {
    const int lo[] = {static_cast<int>(task / blocks) * block, static_cast<int>(task % blocks) * block};
    const int hi[] = {std::min(lo[0] + block, size) - 1, std::min(lo[1] + block, size) - 1};
    for (int first = 0; first < size; first += block) {
      const int last = std::min(first + block, size) - 1;
      const int leftLo[] = {lo[0], first}, leftHi[] = {hi[0], last}, rightLo[] = {first, lo[1]},
                rightHi[] = {last, hi[1]};
      NGA_Get(a, leftLo, leftHi, left, &block);
      NGA_Get(b, rightLo, rightHi, right, &block);
      addProduct<<<dim3(blocksFor(block, 32), blocksFor(block, 8)), dim3(32, 8)>>>(
          result, left, right, hi[0] + 1 - lo[0], hi[1] + 1 - lo[1], last + 1 - first, block, first == 0);
    }
    NGA_Put(c, lo, hi, result, &block);
  }
  GA_Igop(done.data(), GA_Nnodes(), "+");
  GA_Sync();

  int status = EXIT_SUCCESS;
  if (GA_Nodeid() == 0) {
    std::fputs("blocks by rank:", stderr);
    for (const int count : done) std::fprintf(stderr, " %d", count);
    std::fputs("\n", stderr);
    status = report(compare(c, size), std::size_t{1} * size * size);
  }
  GA_Terminate();
  return status;
}
