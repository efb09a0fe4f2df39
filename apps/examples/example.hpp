// What the examples share: arguments, error checks and the closing report.
#pragma once

#include <adsm/adsm.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

inline void check(adsmError_t error) {
  if (error == adsmSuccess) return;
  std::fprintf(stderr, "error: %s\n", adsmGetErrorString(error));
  std::exit(EXIT_FAILURE);
}

// `count` elements that both the CPU and kernels may use. They read as zero.
template <typename Element>
Element* allocate(std::size_t count) {
  void* memory = nullptr;
  check(adsmAlloc(&memory, count * sizeof(Element)));
  return static_cast<Element*>(memory);
}

inline unsigned blocksFor(int threads, int perBlock) {
  return (threads + perBlock - 1) / perBlock;
}

// The program's arguments: whole numbers, each of which may be left out.
class Arguments {
 public:
  Arguments(int argc, char** argv, const char* usage) : next_(argv + 1), end_(argv + argc), usage_(usage) {}

  int number(int fallback, int least, int most) {
    if (next_ == end_) return fallback;
    const char* text = *next_++;
    char* rest = nullptr;
    const long value = std::strtol(text, &rest, 10);
    if (rest == text || *rest != '\0' || value < least || value > most) {
      std::fprintf(stderr, "%s is not a number from %d to %d\nusage: %s\n", text, least, most, usage_);
      std::exit(2);
    }
    return static_cast<int>(value);
  }

 private:
  char** next_;
  char** end_;
  const char* usage_;
};

inline adsmStats statistics() {
  adsmStats stats{};
  stats.size = sizeof stats;
  check(adsmGetStats(&stats));
  return stats;
}

// Prints the verdict, and returns the exit status. What the runtime did goes to stderr, so that the output is
// the same under all settings.
inline int report(std::size_t wrong, std::size_t total) {
  if (wrong == 0) {
    std::printf("all %zu values match the CPU\n", total);
  } else {
    std::printf("%zu of %zu values differ from the CPU\n", wrong, total);
  }
  const adsmStats stats = statistics();
  std::fflush(stdout);
  std::fprintf(stderr, "launches: %" PRIu64 ", split: %" PRIu64 "\nthread blocks by device:", stats.launches,
               stats.splitLaunches);
  for (std::uint64_t device = 0; device < stats.deviceCount; ++device) {
    std::fprintf(stderr, " %" PRIu64, stats.devices[device].threadBlocks);
  }
  std::fprintf(stderr,
               "\nbytes: %" PRIu64 " to devices, %" PRIu64 " to the host, %" PRIu64 " between devices\n",
               stats.hostToDeviceBytes, stats.deviceToHostBytes, stats.deviceToDeviceBytes);
  return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
