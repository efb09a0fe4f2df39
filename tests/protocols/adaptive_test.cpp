// adaptive's decisions on one object, with a table of pages in place of the runtime.
#include <gtest/gtest.h>

#include <algorithm>

#include <random>
#include <span>
#include <utility>
#include <vector>

#include "protocols/protocols.hpp"

namespace adsm::protocols {
namespace {

constexpr std::uint64_t page = 4096, mebibyte = 1 << 20, gibibyte = 1 << 30, allowance = 8 * mebibyte;

class Simulation : adsmMechanism {
 public:
  struct Counts {
    std::uint64_t faults = 0, stalls = 0;  // a stall is a fault whose page nobody had asked for
    std::uint64_t fetched = 0, sentEarly = 0, sentAtLaunch = 0;
    std::uint64_t sent() const { return sentEarly + sentAtLaunch; }
  };

  explicit Simulation(std::uint64_t bytes)
      : adsmMechanism{.pageSize = page, .blockSize = 2 * mebibyte},
        object_{base, base + bytes},
        pages_(bytes / page) {
    fetch = [](adsmMechanism* self, adsmRange range) { static_cast<Simulation*>(self)->download(range); };
    send = [](adsmMechanism* self, adsmRange range) {
      auto& simulation = *static_cast<Simulation*>(self);
      simulation.counts_.sentEarly += simulation.upload(range);
    };
    skip = [](adsmMechanism*, adsmRanges) {};
    // A protocol's state lives until the process ends.
    static auto& states = *new std::vector<void*>;
    state_ = states.emplace_back(adaptive.create(this));
    adaptive.onAllocate(state_, object_);
  }

  void touch(std::uint64_t offset, bool write) {
    const Page now = pages_[offset / page];
    if (write ? now.writable : now.readable) return;
    ++counts_.faults;
    counts_.stalls += now.onHost ? 0 : 1;
    const std::uint64_t address = base + offset, block = address / blockSize * blockSize;
    const adsmFault fault{object_, {block, block + blockSize}, address, write};
    const adsmRange opened = adaptive.onFault(state_, &fault);
    ASSERT_TRUE(opened.begin <= address && address < opened.end);
    download(opened);
    for (Page& each : within(opened)) each = {true, each.onDevice && !write, true, each.writable || write};
    adaptive.afterFault(state_);
  }

  void sweep(std::uint64_t begin, std::uint64_t end, bool write) {
    for (std::uint64_t offset = begin; offset < end; offset += page) touch(offset, write);
  }

  void launch(bool writes) {
    const adsmLaunchPart part{0, {&object_, 1}, {&object_, writes ? 1U : 0U}};
    const adsmLaunchInfo info{&part, 1, {}};
    adaptive.beforeLaunch(state_, &info);
    counts_.sentAtLaunch += upload(object_);
    if (writes) std::ranges::fill(pages_, Page{.onHost = false});
    adaptive.afterLaunch(state_, &info);
  }

  Counts take() { return std::exchange(counts_, {}); }

 private:
  static constexpr std::uint64_t base = std::uint64_t{1} << 40;
  struct Page {
    bool onHost = true, onDevice = true, readable = false, writable = false;
  };

  std::span<Page> within(adsmRange range) {
    if (range.begin >= range.end) return {};
    EXPECT_TRUE(object_.begin <= range.begin && range.end <= object_.end);
    return std::span(pages_).subspan((range.begin - base) / page, (range.end - range.begin) / page);
  }
  void download(adsmRange range) {
    for (Page& each : within(range)) counts_.fetched += std::exchange(each.onHost, true) ? 0 : page;
  }
  std::uint64_t upload(adsmRange range) {
    std::uint64_t bytes = 0;
    for (Page& each : within(range)) {
      bytes += std::exchange(each.onDevice, true) ? 0 : page;
      each.writable = false;
    }
    return bytes;
  }

  adsmRange object_;
  std::vector<Page> pages_;
  void* state_ = nullptr;
  Counts counts_;
};

// Filled by the CPU, and then taken by a kernel.
void fillAndLaunch(Simulation& simulation, std::uint64_t bytes, bool kernelWrites) {
  simulation.sweep(0, bytes, true);
  simulation.launch(kernelWrites);
  simulation.take();
}

TEST(Adaptive, PollingAWordMovesOnePageAndSoonDoesNotWaitForIt) {
  Simulation array(64 * mebibyte);
  fillAndLaunch(array, 64 * mebibyte, true);
  for (int step = 0; step < 50; ++step) {
    array.touch(12345678, false);
    array.launch(true);
  }
  const auto counts = array.take();
  EXPECT_LE(counts.fetched, 51 * page);
  EXPECT_LE(counts.stalls, 3);
}

TEST(Adaptive, RewritingAGibibyteTakesFewFaultsEvenAfterSparseWrites) {
  Simulation array(gibibyte);
  fillAndLaunch(array, gibibyte, false);
  std::mt19937_64 random(1);
  for (int round = 0; round < 4; ++round) {
    array.sweep(0, gibibyte, true);
    array.launch(false);
    const auto counts = array.take();
    EXPECT_LE(counts.faults, 64) << round;
    EXPECT_EQ(counts.sent(), gibibyte);
    EXPECT_LT(counts.sentAtLaunch, 4 * mebibyte);
    if (round == 0) continue;

    for (int word = 0; word < 1000; ++word) array.touch(random() % gibibyte, true);
    array.sweep(500 * page, 506 * page, true);
    array.launch(false);
    EXPECT_LE(array.take().sent(), 1030 * page);
  }
}

TEST(Adaptive, OneWordAfterManySweepsIsOnePage) {
  Simulation array(256 * mebibyte);
  for (int round = 0; round < 5; ++round) fillAndLaunch(array, 256 * mebibyte, false);
  array.touch(0, true);
  array.launch(false);
  EXPECT_EQ(array.take().sent(), page);
}

TEST(Adaptive, ASweepThatStopsEarlyWastesLittleHoweverOftenItRepeats) {
  constexpr std::uint64_t size = 256 * mebibyte, rounds = 40;
  for (const std::uint64_t pages : {3, 5, 21, 130, 600, 2100, 9000, 40'000}) {
    for (const bool write : {false, true}) {
      Simulation array(size);
      fillAndLaunch(array, size, true);
      for (std::uint64_t round = 0; round < rounds; ++round) {
        array.sweep(7 * page, (7 + pages) * page, write);
        array.launch(true);
      }
      EXPECT_LE(array.take().fetched, rounds * pages * page * 21 / 20 + allowance) << pages << " " << write;
    }
  }
}

TEST(Adaptive, SweepsOfAnyLengthsFromTheStartWasteLittle) {
  constexpr std::uint64_t size = 8 * mebibyte;
  // Each list repeats: the pages of one sweep after another.
  for (const std::vector<std::uint64_t>& lengths : std::vector<std::vector<std::uint64_t>>{
           {2}, {64, 1}, {64, 64, 64, 1, 1, 1, 1, 1, 1, 1, 1}, {2048, 1, 1}, {400, 0, 1}}) {
    Simulation array(size);
    fillAndLaunch(array, size, true);
    std::uint64_t least = 0;
    for (std::size_t round = 0; round < 900; ++round) {
      const std::uint64_t bytes = lengths[round % lengths.size()] * page;
      array.sweep(0, bytes, false);
      array.launch(true);
      least += bytes;
    }
    EXPECT_LE(array.take().fetched, least * 21 / 20 + allowance) << testing::PrintToString(lengths);
  }
}

TEST(Adaptive, ABriefSweepThatRepeatsTakesTwoFaults) {
  constexpr std::uint64_t size = 40 * page, rounds = 80;
  Simulation array(size);
  fillAndLaunch(array, size, true);
  for (std::uint64_t round = 0; round < rounds; ++round) {
    array.sweep(0, size, false);
    array.launch(true);
  }
  EXPECT_LE(array.take().faults, 2 * rounds + 1);
}

TEST(Adaptive, SlicesOfOneLengthAtRandomPlacesWasteLittle) {
  constexpr std::uint64_t size = 64 * mebibyte, slice = 25 * page, rounds = 500;
  Simulation array(size);
  fillAndLaunch(array, size, true);
  std::mt19937_64 random(2);
  for (std::uint64_t round = 0; round < rounds; ++round) {
    const std::uint64_t begin = random() % (size - slice) / page * page;
    array.sweep(begin, begin + slice, false);
    array.launch(true);
  }
  EXPECT_LE(array.take().fetched, rounds * slice * 21 / 20);
}

TEST(Adaptive, FollowsSweepsDownwardsAndSideBySide) {
  constexpr std::uint64_t size = 256 * mebibyte, threads = 8;
  Simulation array(size);
  fillAndLaunch(array, size, true);
  for (std::uint64_t end = size; end > 0; end -= page) array.touch(end - 1, false);
  EXPECT_LT(array.take().faults, 100);
  array.launch(true);
  for (std::uint64_t offset = 0; offset < size / threads; offset += page) {
    for (std::uint64_t thread = 0; thread < threads; ++thread)
      array.touch(thread * size / threads + offset, false);
  }
  EXPECT_LT(array.take().faults, threads * 40);
}

TEST(Adaptive, FetchesAheadOfAColumnAndNothingElse) {
  constexpr std::uint64_t row = 40'000, rows = 1000;
  Simulation array(64 * mebibyte);
  fillAndLaunch(array, 64 * mebibyte, true);
  for (std::uint64_t index = 0; index < rows; ++index) array.touch(index * row, false);
  const auto counts = array.take();
  EXPECT_LE(counts.stalls, 3);
  EXPECT_LE(counts.fetched, rows * page * 21 / 20);
}

TEST(Adaptive, DenseRandomAccessOpensWholeBlocks) {
  constexpr std::uint64_t size = 32 * mebibyte;
  Simulation array(size);
  fillAndLaunch(array, size, true);
  std::mt19937_64 random(3);
  for (int access = 0; access < 200'000; ++access) array.touch(random() % size, false);
  EXPECT_LT(array.take().faults, size / page / 3);
}

TEST(Adaptive, OutputThatIsReadEveryFewStepsIsFetchedOnlyThen) {
  constexpr std::uint64_t size = 4 * mebibyte, rounds = 10;
  Simulation array(size);
  fillAndLaunch(array, size, true);
  for (std::uint64_t round = 0; round < rounds; ++round) {
    for (int step = 0; step < 5; ++step) array.launch(true);
    EXPECT_EQ(array.take().fetched, round < 3 ? 0 : size) << round;
    array.sweep(0, size, false);
    array.take();
  }
}

TEST(Adaptive, OutputThatIsNoLongerReadIsFetchedInVainOnce) {
  constexpr std::uint64_t size = 64 * mebibyte;
  Simulation array(size);
  fillAndLaunch(array, size, true);
  for (int turn = 0; turn < 4; ++turn) {
    for (int round = 0; round < 4; ++round) {
      array.sweep(0, size, false);
      array.launch(true);
    }
    for (int step = 0; step < 9; ++step) {
      if (turn % 2 == 0) array.touch(size / 2, true);
      array.launch(true);
    }
  }
  EXPECT_LE(array.take().fetched, (4 * 4 + 1) * size + 18 * page);
}

TEST(Adaptive, StopsSendingEarlyWhatTheCpuWritesTwice) {
  constexpr std::uint64_t size = 64 * mebibyte, rounds = 10;
  Simulation array(size);
  fillAndLaunch(array, size, false);
  for (std::uint64_t round = 0; round < rounds; ++round) {
    array.sweep(0, size, true);
    array.sweep(0, size, true);
    array.launch(false);
  }
  EXPECT_LE(array.take().sent(), (rounds + 1) * size);
}

}  // namespace
}  // namespace adsm::protocols
