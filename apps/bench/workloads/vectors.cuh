// Vector arithmetic, where the transfers are nearly all there is. The CPU writes the inputs and reads the
// result. Least traffic, each round: the inputs up and the result down.
#pragma once

#include "apps/bench/harness.cuh"

namespace adsm::bench::vectors {

__global__ void addVectors(unsigned* sum, const unsigned* left, const unsigned* right) {
  sum[threadNumber()] = left[threadNumber()] + right[threadNumber()];
}

__global__ void scaleVector(unsigned* values) {
  values[threadNumber()] *= 5;
}

// Writes `index * factor + round` to a piece, and sends it.
inline void produce(const Array<unsigned>& array, Piece piece, unsigned factor, unsigned round) {
  unsigned* values = array.host;
  for (int index = piece.begin; index < piece.end; ++index) values[index] = index * factor + round;
  array.upload(piece);
}

// Rounds in which `compute` leaves `index * factor + round * growth` in `result`.
template <typename Compute>
void rounds(Run& run, const Array<unsigned>& result, unsigned factor, unsigned growth, Compute compute) {
  run.eachRound(
      [&](int round) {
        run.inPieces(
            result.count(),
            [&](Piece piece) {
              compute(piece, round);
              result.download(piece);
            },
            [&](Piece piece) { run.read(result.host + piece.begin, piece.count()); });
      },
      [&](int round) {
        for (int index = 0; index < result.count(); ++index) {
          require(result.host[index] == index * factor + round * growth, "an element is wrong");
        }
      });
}

inline void add(Run& run) {
  const Array<unsigned> left(run, run.words), right(run, run.words), sum(run, run.words);
  run.leastBytes = run.rounds * 3 * sum.wholePages();
  rounds(run, sum, 3, 2, [&](Piece piece, int round) {
    produce(left, piece, 1, round);
    produce(right, piece, 2, round);
    addVectors<<<blocksFor(piece.count()), threads, 0, piece.stream>>>(
        sum.device + piece.begin, left.device + piece.begin, right.device + piece.begin);
  });
}

inline void scaleInPlace(Run& run) {
  const Array<unsigned> values(run, run.words);
  run.leastBytes = run.rounds * 2 * values.wholePages();
  rounds(run, values, 5, 5, [&](Piece piece, int round) {
    produce(values, piece, 1, round);
    scaleVector<<<blocksFor(piece.count()), threads, 0, piece.stream>>>(values.device + piece.begin);
  });
}

}  // namespace adsm::bench::vectors
