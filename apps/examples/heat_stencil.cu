// Heat spreads over a plate whose edges keep their temperature. Each device keeps its band of the plate from
// step to step, and only the rows between bands move. Now and then the CPU heats one cell, through the same
// pointer.
#include <utility>
#include <vector>

#include "example.hpp"

// The product by a power of two is exact, so the CPU and a GPU agree to the last bit.
__host__ __device__ inline float nextTemperature(const float* plate, int x, int y, int width, int height) {
  const int cell = y * width + x;
  if (x == 0 || y == 0 || x == width - 1 || y == height - 1) return plate[cell];
  return 0.25F * (plate[cell - width] + plate[cell + width] + plate[cell - 1] + plate[cell + 1]);
}

__global__ void diffuse(const float* plate, float* next, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) next[y * width + x] = nextTemperature(plate, x, y, width, height);
}

struct Simulation {
  int width, height, steps;
  int heatEvery;  // in steps; 0: never

  int cells() const { return width * height; }

  // Runs it all with `step(plate, next)`, and returns whichever of the two arrays holds the result.
  template <typename Step>
  const float* run(float* plate, float* next, Step step) const {
    for (int cell = 0; cell < cells(); ++cell) plate[cell] = static_cast<float>(20 + cell % 61);
    for (int done = 1; done <= steps; ++done) {
      step(plate, next);
      std::swap(plate, next);
      if (heatEvery != 0 && done % heatEvery == 0) plate[height / 3 * width + width / 2] += 500;
    }
    return plate;
  }
};

int main(int argc, char** argv) {
  Arguments arguments(argc, argv, "heat_stencil [WIDTH [HEIGHT [STEPS [HEAT_EVERY]]]]");
  int width = arguments.number(1000, 1, 40'000);
  int height = arguments.number(750, 1, 40'000);
  const int steps = arguments.number(100, 0, 1'000'000);
  const Simulation simulation{width, height, steps, arguments.number(0, 0, 1'000'000)};
  std::printf("heat stencil on %d x %d cells, %d steps\n", width, height, steps);

  auto* first = allocate<float>(simulation.cells());
  auto* second = allocate<float>(simulation.cells());
  const float* result = simulation.run(first, second, [&](const float* plate, float* next) {
    void* parameters[] = {&plate, &next, &width, &height};
    check(adsmLaunch(reinterpret_cast<const void*>(diffuse), {blocksFor(width, 32), blocksFor(height, 8), 1},
                     {32, 8, 1}, parameters, 0, nullptr));
  });
  check(adsmSync());

  std::vector<float> firstOnCpu(simulation.cells()), secondOnCpu(simulation.cells());
  const float* expected =
      simulation.run(firstOnCpu.data(), secondOnCpu.data(), [&](const float* plate, float* next) {
        for (int y = 0; y < height; ++y) {
          for (int x = 0; x < width; ++x) next[y * width + x] = nextTemperature(plate, x, y, width, height);
        }
      });

  std::size_t wrong = 0;
  for (int cell = 0; cell < simulation.cells(); ++cell) wrong += result[cell] != expected[cell];
  check(adsmFree(first));
  check(adsmFree(second));
  return report(wrong, simulation.cells());
}
