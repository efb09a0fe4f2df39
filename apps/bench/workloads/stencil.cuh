// Diffusion in a box by a 7-point stencil. After every few steps the volume goes to a file, straight from the
// array. Least traffic: the volume up once; each round, the volume down.
#pragma once

#include "apps/bench/harness.cuh"

namespace adsm::bench::stencil {

constexpr int side = 64, plane = side * side, stepsPerRound = 4;

__global__ void diffuse(float* next, const float* now, int firstZ, int depth) {
  const int x = threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = firstZ + blockIdx.x;
  const int cell = z * plane + y * side + x;
  float sum = 2 * now[cell];
  if (x > 0) sum += now[cell - 1];
  if (x < side - 1) sum += now[cell + 1];
  if (y > 0) sum += now[cell - side];
  if (y < side - 1) sum += now[cell + side];
  if (z > 0) sum += now[cell - plane];
  if (z < depth - 1) sum += now[cell + plane];
  next[cell] = sum / 8;
}

// A standing wave that is zero just outside the box. A product of three keeps its shape under the stencil,
// and shrinks by a known factor with each step.
struct Wave {
  explicit Wave(int cells) : angle(M_PI * std::floor(cells / 8.0) / (cells + 1)) {
    for (int cell = 1; cell <= cells; ++cell) values.push_back(std::sin(angle * cell));
  }
  double angle;
  std::vector<float> values;
};

inline void workload(Run& run) {
  const int cells = run.words / 2, depth = cells / plane;
  const Array<float> volume(run, cells), scratch(run, cells, Users::kernels);
  run.leastBytes = (1 + run.rounds) * volume.wholePages();
  const Wave across(side), along(depth);
  const auto initial = [&](int cell) {
    return across.values[cell % side] * across.values[cell / side % side] * along.values[cell / plane];
  };
  for (int cell = 0; cell < cells; ++cell) volume.host[cell] = initial(cell);
  volume.upload();
  const auto step = [&](const Array<float>& next, const Array<float>& now, Piece piece) {
    diffuse<<<dim3(piece.count() / plane, side / 4), dim3(side, 4), 0, piece.stream>>>(
        next.device, now.device, piece.begin / plane, depth);
  };
  File output;
  run.eachRound(
      [&](int /*round*/) {
        for (int done = 0; done < stepsPerRound - 1; ++done) {
          step(done % 2 == 0 ? scratch : volume, done % 2 == 0 ? volume : scratch, {0, cells});
        }
        output.rewind();
        run.inPieces(
            cells,
            [&](Piece piece) {
              step(volume, scratch, piece);
              volume.download(piece);
            },
            [&](Piece piece) { output.write(volume.host + piece.begin, piece.count()); });
      },
      [&](int round) {
        const double factor = (1 + 2 * std::cos(across.angle) + std::cos(along.angle)) / 4;
        const double scale = std::pow(factor, (round + 1) * stepsPerRound);
        std::array<float, plane> stored{};
        output.rewind();
        for (int first = 0; first < cells; first += plane) {
          output.read(stored.data(), plane);
          run.read(stored.data(), plane);
          for (int cell = 0; cell < plane; ++cell) {
            require(std::abs(stored[cell] - scale * initial(first + cell)) < 1e-4, "a stored cell is wrong");
          }
        }
      });
}

}  // namespace adsm::bench::stencil
