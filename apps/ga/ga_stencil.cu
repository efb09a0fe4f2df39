// Heat spreads over a periodic plate. Each rank owns a band of rows, which stays on its GPUs: only the ghost
// rows travel.
#include <ga.h>

#include <utility>
#include <vector>

#include "apps/examples/example.hpp"

__host__ __device__ float smoothed(float centre, float north, float south, float west, float east) {
  return centre / 2 + (north + south + west + east) / 8;
}

// `from` and `to` point at the first cell inside the ghosts.
__global__ void smooth(float* to, const float* from, int rows, int columns, int pitch) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= rows || column >= columns) return;
  const float* cell = from + long{row} * pitch + column;
  to[long{row} * pitch + column] = smoothed(*cell, cell[-pitch], cell[pitch], cell[-1], cell[1]);
}

// Returns how many cells of the array differ from the same steps on the CPU.
std::size_t compare(int array, std::vector<float> plate, int rows, int columns, int steps) {
  std::vector<float> next(plate.size());
  for (int step = 0; step < steps; ++step, plate.swap(next)) {
    const auto at = [&](long row, long column) {
      return plate[(row + rows) % rows * columns + (column + columns) % columns];
    };
    for (long row = 0; row < rows; ++row) {
      for (long column = 0; column < columns; ++column) {
        next[row * columns + column] = smoothed(at(row, column), at(row - 1, column), at(row + 1, column),
                                                at(row, column - 1), at(row, column + 1));
      }
    }
  }
  const int lo[] = {0, 0}, hi[] = {rows - 1, columns - 1};
  NGA_Get(array, lo, hi, next.data(), &columns);
  std::size_t wrong = 0;
  for (std::size_t cell = 0; cell < plate.size(); ++cell) wrong += next[cell] != plate[cell];
  return wrong;
}

int main(int argc, char** argv) {
  Arguments arguments(argc, argv, "ga_stencil [ROWS [COLUMNS [STEPS]]]");
  const int rows = arguments.number(2048, 1, 1 << 16), columns = arguments.number(2048, 1, 1 << 16),
            steps = arguments.number(20, 2, 1 << 20);
  GA_Initialize_args(&argc, &argv);
  const int dims[] = {rows, columns}, ghosts[] = {1, 1}, wholeRows[] = {1, columns};
  int now = NGA_Create_ghosts(C_FLOAT, 2, dims, ghosts, "now", wholeRows), next = GA_Duplicate(now, "next");

  std::vector<float> plate;
  if (GA_Nodeid() == 0) {
    for (long cell = 0; cell < long{rows} * columns; ++cell)
      plate.push_back(static_cast<float>(cell * 7919 % 1000));
    const int lo[] = {0, 0}, hi[] = {rows - 1, columns - 1};
    NGA_Put(now, lo, hi, plate.data(), &columns);
  }

  int lo[2], hi[2], pitch = 0;
  NGA_Distribution(now, GA_Nodeid(), lo, hi);
  const int ownRows = hi[0] + 1 - lo[0];
  adsmStats warm{};
  for (int step = 0; step < steps; ++step, std::swap(now, next)) {
    if (step == 1) {
      GA_Sync();
      warm = statistics();
    }
    GA_Update_ghosts(now);
    if (ownRows == 0) continue;
    float *from = nullptr, *to = nullptr;
    NGA_Access(now, lo, hi, &from, &pitch);
    NGA_Access(next, lo, hi, &to, &pitch);
    smooth<<<dim3(blocksFor(columns, 32), blocksFor(ownRows, 8)), dim3(32, 8)>>>(to, from, ownRows, columns,
                                                                                 pitch);
    NGA_Release(now, lo, hi);
    NGA_Release_update(next, lo, hi);
  }
  check(adsmSync());
  const adsmStats end = statistics();
  long moved[] = {static_cast<long>(end.hostToDeviceBytes - warm.hostToDeviceBytes),
                  static_cast<long>(end.deviceToHostBytes - warm.deviceToHostBytes)};
  GA_Lgop(moved, 2, "+");
  GA_Sync();

  int status = EXIT_SUCCESS;
  if (GA_Nodeid() == 0) {
    std::printf("bytes of a step: %ld in ghost rows, %ld to GPUs, %ld from GPUs\n",
                GA_Nnodes() * 2L * (columns + 2) * long{sizeof(float)}, moved[0] / (steps - 1),
                moved[1] / (steps - 1));
    status = report(compare(now, plate, rows, columns, steps), plate.size());
  }
  GA_Terminate();
  return status;
}
