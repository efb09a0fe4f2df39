// A file filter: each chunk of 16-bit stereo sound is read into an array, mixed to the sum and the difference
// of its channels, and written out from another. Least traffic, each round: the file up and the file down.
#pragma once

#include "apps/bench/harness.cuh"

namespace adsm::bench::filter {

constexpr int chunks = 4, buffered = 16384;

__host__ __device__ inline unsigned mixed(unsigned frame, unsigned gain) {
  const unsigned left = frame >> 16, right = frame & 0xFFFF;
  return (left + right) * gain << 16 | ((left - right) & 0xFFFF);
}

__global__ void mix(unsigned* output, const unsigned* input, unsigned gain) {
  output[threadNumber()] = mixed(input[threadNumber()], gain);
}

inline void workload(Run& run) {
  const int frames = run.words / chunks;
  const Array<unsigned> input(run, frames), output(run, frames);
  run.leastBytes = run.rounds * chunks * (input.wholePages() + output.wholePages());
  File source, result;
  std::array<unsigned, buffered> buffer{};
  for (int first = 0; first < run.words; first += buffered) {
    for (int index = 0; index < buffered; ++index) buffer[index] = noise(first + index, 0);
    source.write(buffer.data(), buffered);
  }
  run.eachRound(
      [&](int round) {
        source.rewind();
        result.rewind();
        for (int chunk = 0; chunk < chunks; ++chunk) {
          run.inPieces(
              frames,
              [&](Piece piece) {
                source.read(input.host + piece.begin, piece.count());
                input.upload(piece);
                mix<<<blocksFor(piece.count()), threads, 0, piece.stream>>>(
                    output.device + piece.begin, input.device + piece.begin, round + 1);
                output.download(piece);
              },
              [&](Piece piece) { result.write(output.host + piece.begin, piece.count()); });
        }
      },
      [&](int round) {
        result.rewind();
        for (int first = 0; first < run.words; first += buffered) {
          result.read(buffer.data(), buffered);
          run.read(buffer.data(), buffered);
          for (int index = 0; index < buffered; ++index) {
            require(buffer[index] == mixed(noise(first + index, 0), round + 1), "a filtered frame is wrong");
          }
        }
      });
}

}  // namespace adsm::bench::filter
