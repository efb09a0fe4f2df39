// A tiled matrix product with shared memory and barriers, launched with <<< >>>. When it is split, each
// device gets its rows of the left matrix and a copy of the right one.
#include <vector>

#include "example.hpp"

constexpr int tile = 16;

__global__ void multiply(const float* left, const float* right, float* product, int rows, int inner,
                         int columns) {
  __shared__ float leftTile[tile][tile];
  __shared__ float rightTile[tile][tile];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int row = blockIdx.y * tile + y;
  const int column = blockIdx.x * tile + x;

  float sum = 0;
  for (int start = 0; start < inner; start += tile) {
    leftTile[y][x] = row < rows && start + x < inner ? left[row * inner + start + x] : 0;
    rightTile[y][x] = start + y < inner && column < columns ? right[(start + y) * columns + column] : 0;
    __syncthreads();
    for (int term = 0; term < tile; ++term) sum += leftTile[y][term] * rightTile[term][x];
    __syncthreads();
  }
  if (row < rows && column < columns) product[row * columns + column] = sum;
}

int main(int argc, char** argv) {
  Arguments arguments(argc, argv, "matrix_product [ROWS [INNER [COLUMNS]]]");
  const int rows = arguments.number(500, 1, 40'000);
  const int inner = arguments.number(300, 1, 40'000);
  const int columns = arguments.number(410, 1, 40'000);
  std::printf("product of a %d x %d and a %d x %d matrix\n", rows, inner, inner, columns);

  // Small whole numbers, so that every sum is exact in any order.
  auto* left = allocate<float>(rows * inner);
  auto* right = allocate<float>(inner * columns);
  auto* product = allocate<float>(rows * columns);
  for (int index = 0; index < rows * inner; ++index) left[index] = static_cast<float>(index % 17 - 7);
  for (int index = 0; index < inner * columns; ++index) right[index] = static_cast<float>(index % 13 - 5);

  const dim3 grid(blocksFor(columns, tile), blocksFor(rows, tile));
  multiply<<<grid, dim3(tile, tile)>>>(left, right, product, rows, inner, columns);
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
    std::fprintf(stderr, "error: %s\n", cudaGetErrorString(error));
    return EXIT_FAILURE;
  }
  check(adsmSync());

  std::size_t wrong = 0;
  for (int row = 0; row < rows; ++row) {
    std::vector<float> expected(columns);
    for (int term = 0; term < inner; ++term) {
      for (int column = 0; column < columns; ++column) {
        expected[column] += left[row * inner + term] * right[term * columns + column];
      }
    }
    for (int column = 0; column < columns; ++column)
      wrong += product[row * columns + column] != expected[column];
  }
  for (float* matrix : {left, right, product}) check(adsmFree(matrix));
  return report(wrong, rows * columns);
}
