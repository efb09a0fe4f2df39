// Motion search in a video: for each tile of 8 x 8 pixels and each shift, the sum of absolute differences
// from the frame before. The CPU picks each tile's best shift. Least traffic: every frame up once, though two
// rounds use it; each round, the sums down.
#pragma once

#include "apps/bench/harness.cuh"

namespace adsm::bench::sad {

constexpr int width = 2048, tile = 8, tilesPerRow = width / tile, shifts = 8;

// The picture moves left by 3 pixels a frame.
inline unsigned char pixelAt(int x, int y, int frame) {
  return noise(y * width + (x + 3 * frame) % width, 0) >> 24;
}

// With more work, the search also goes down, and keeps the best row for each shift.
__global__ void compareTiles(unsigned short* sums, const unsigned char* frame, const unsigned char* before,
                             int height, int rowsSearched) {
  const int shift = threadNumber() % shifts, number = threadNumber() / shifts;
  const int left = number % tilesPerRow * tile, top = number / tilesPerRow * tile;
  unsigned best = ~0U;
  for (int down = 0; down < rowsSearched; ++down) {
    unsigned sum = 0;
    for (int y = top; y < top + tile; ++y) {
      const unsigned char* row = before + min(y + down, height - 1) * width;
      for (int x = left; x < left + tile; ++x) sum += abs(frame[y * width + x] - row[(x + shift) % width]);
    }
    best = min(best, sum);
  }
  sums[threadNumber()] = best;
}

inline void workload(Run& run) {
  const int pixels = run.words, height = pixels / width, tiles = pixels / (tile * tile);
  const Array<unsigned char> frames[] = {{run, pixels}, {run, pixels}};
  const Array<unsigned short> sums(run, tiles * shifts);
  run.leastBytes = (run.rounds + 1) * frames[0].wholePages() + run.rounds * sums.wholePages();
  const auto decode = [&](int frame) {
    unsigned char* picture = frames[frame % 2].host;
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) picture[y * width + x] = pixelAt(x, y, frame);
    }
    frames[frame % 2].upload();
  };
  decode(0);
  int found = 0;
  run.eachRound(
      [&](int round) {
        decode(round + 1);
        compareTiles<<<blocksFor(sums.count()), threads>>>(sums.device, frames[(round + 1) % 2].device,
                                                           frames[round % 2].device, height, run.work);
        sums.download();
        finish();
        for (const unsigned short* first = sums.host; first < sums.host + sums.count(); first += shifts) {
          found += std::min_element(first, first + shifts) == first + 3 && first[3] == 0;
        }
        run.read(sums.host, sums.count());
      },
      [&](int round) { require(found == (round + 1) * tiles, "a tile's motion is wrong"); });
}

}  // namespace adsm::bench::sad
