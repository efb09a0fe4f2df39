#include <cstring>
#include <fstream>
#include <mutex>
#include <random>
#include <utility>

#include "tests/host/support.hpp"

namespace adsm::test {
namespace {

// Proportional, so that a page in both views counts once.
std::size_t residentBytes() {
  std::ifstream summary("/proc/self/smaps_rollup");
  std::size_t kibibytes = 0;
  for (std::string word; summary >> word;) {
    if (std::size_t amount = 0; (word == "Pss_Anon:" || word == "Pss_Shmem:") && summary >> amount)
      kibibytes += amount;
  }
  return kibibytes << 10;
}

ADSM_TEST(Allocator, FollowsLibcsRules) {
  void *empty = adsmMalloc(0), *another = adsmMalloc(0);
  EXPECT_TRUE(empty != nullptr && another != nullptr && empty != another);
  EXPECT_EQ(adsmRealloc(empty, 0), nullptr);
  for (void* failed : {adsmCalloc(SIZE_MAX / 2, 4), adsmMalloc(SIZE_MAX), adsmRealloc(another, SIZE_MAX)}) {
    EXPECT_EQ(failed, nullptr);
    EXPECT_EQ(errno, ENOMEM);
  }
  EXPECT_OK(adsmFree(another));
  EXPECT_EQ(adsmAlignedAlloc(24, 48), nullptr);
  EXPECT_EQ(errno, EINVAL);
  for (std::size_t alignment = 1; alignment <= 8 * mebibyte; alignment *= 2) {
    for (const std::size_t bytes : {0, 1, 130, 130, 5000, 5000, 16384, 70000}) {
      const auto address = reinterpret_cast<std::uintptr_t>(adsmAlignedAlloc(alignment, bytes));
      EXPECT_TRUE(address != 0 && address % std::max<std::size_t>(alignment, 16) == 0)
          << alignment << " " << bytes;
    }
  }
  for (const std::size_t bytes : {100, 100'000}) {
    adsmFree(std::memset(adsmMalloc(bytes), 1, bytes));
    const auto* zeros = static_cast<char*>(adsmCalloc(1, bytes));
    EXPECT_EQ(std::count(zeros, zeros + bytes, 0), static_cast<std::ptrdiff_t>(bytes));
  }
}

ADSM_TEST(Allocator, RefusesForeignInteriorAndTwiceFreedPointers) {
  int ordinary = 0;
  EXPECT_EQ(adsmFree(&ordinary), adsmErrorInvalidValue);
  EXPECT_EQ(adsmRealloc(&ordinary, 8), nullptr);
  for (const std::size_t bytes : {64, 100'000}) {
    auto* object = static_cast<char*>(adsmMalloc(bytes));
    EXPECT_EQ(adsmFree(object + 1), adsmErrorInvalidValue);
    EXPECT_NE(std::strstr(adsmGetErrorString(adsmFree(object + 16)), "not at its start"), nullptr);
    EXPECT_OK(adsmFree(object));
    EXPECT_NE(std::strstr(adsmGetErrorString(adsmFree(object)), "freed already"), nullptr);
  }
}

ADSM_TEST(Allocator, AllocatingAndFreeingNeverFaultOrCopy) {
  std::vector<void*> objects;
  for (std::size_t bytes = 4; bytes < 50'000; bytes += bytes / 8 + 1) objects.push_back(adsmCalloc(1, bytes));
  takeEverythingFromTheHost();
  const adsmStats before = currentStats();
  for (void* object : objects) ASSERT_OK(adsmFree(object));
  for (std::size_t bytes = 4; bytes < 50'000; bytes += 97) ASSERT_NE(adsmMalloc(bytes), nullptr);
  const adsmStats after = currentStats();
  EXPECT_EQ(after.readFaults + after.writeFaults, before.readFaults + before.writeFaults);
  EXPECT_EQ(after.deviceToHostBytes + after.hostToDeviceBytes,
            before.deviceToHostBytes + before.hostToDeviceBytes);
}

ADSM_TEST(Allocator, AMillionSmallObjectsCostLittleMoreThanTheirSizeAndGoBack) {
  std::vector<void*> objects(1'000'000, &objects);
  adsmFree(adsmCalloc(1, 32));
  const std::size_t before = residentBytes();
  for (void*& object : objects) object = std::memset(adsmMalloc(32), 1, 32);
  const double ratio = static_cast<double>(residentBytes() - before) / 32e6;
  std::cout << "resident bytes for each byte: " << ratio << "\n";
  EXPECT_GT(ratio, 0.95);
  for (void* object : objects) adsmFree(object);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  EXPECT_LT(ratio, 1.25);
  EXPECT_LT(residentBytes(), before + 12 * mebibyte);
#endif
}

ADSM_TEST(Allocator, GrowsInPlaceOrMovesOnTheDevice) {
  constexpr std::size_t count = wordsPerMebibyte + 3;
  Word* words = onDevice(count, 5);
  ASSERT_EQ(adsmRealloc(words, 8 * count), words);
  std::iota(words + count, words + 2 * count, 5 + count);
  ASSERT_OK(addToEach(words, 2 * count, 1));

  shared(count);  // right behind it
  const std::uint64_t fetched = currentStats().deviceToHostBytes;
  auto* moved = static_cast<Word*>(adsmRealloc(words, 16 * count));
  EXPECT_NE(moved, words);
  EXPECT_EQ(currentStats().deviceToHostBytes, fetched);
  EXPECT_EQ(countingPrefix(moved, 2 * count, 6), 2 * count);
}

ADSM_TEST(Allocator, TheRestOfAWritablePageIsSeenAfterGrowth) {
  Word* words = shared(5000);
  words[4999] = 1;
  ASSERT_EQ(adsmRealloc(words, 4 * 5010), words);
  words[5000] = 7;
  ASSERT_OK(addToEach(words, 5010, 1));
  EXPECT_EQ(words[5000], 8U);
}

ADSM_TEST(Allocator, MemoryThatAQueuedKernelUsesMayBeFreed) {
  for (const std::size_t count : {std::size_t{100}, wordsPerMebibyte}) {
    Word* sums = shared(count);
    for (Word round = 1; round <= 4; ++round) {
      auto* terms = static_cast<Word*>(adsmMalloc(4 * count));
      std::fill_n(terms, count, round);
      ASSERT_OK(addToEachOf(sums, terms, count));
      ASSERT_OK(adsmFree(terms));
    }
    EXPECT_EQ(std::count(sums, sums + count, 10), static_cast<std::ptrdiff_t>(count));
  }
}

ADSM_TEST(MemoryUse, FollowsTheValidCopiesAndRemembersThePeak, {"SPLIT", "always"}) {
  const auto useOf = [](const void* pointer) {
    adsmMemoryUse use{sizeof use};
    EXPECT_OK(adsmGetMemoryUse(&use, pointer));
    return use;
  };
  constexpr std::size_t count = 8 * wordsPerMebibyte;
  Word* words = shared(count);
  EXPECT_EQ(useOf(words).host.bytes, 0U);
  std::fill_n(words, count, 1);
  ASSERT_OK(addToEach(words, count, 1));
  adsmMemoryUse use = useOf(words + 9);
  EXPECT_EQ(use.base, words);
  EXPECT_EQ(use.host.bytes, 0U);
  EXPECT_EQ(use.host.peakBytes, 8 * mebibyte);
  EXPECT_EQ(use.devices[0].bytes, 4 * mebibyte);
  EXPECT_EQ(use.devices[1].bytes, 4 * mebibyte);

  std::fill_n(words, count, 3);
  use = useOf(words);
  EXPECT_EQ(use.host.bytes, 8 * mebibyte);
  EXPECT_GE(use.devices[1].peakBytes, 4 * mebibyte);
  EXPECT_GE(useOf(nullptr).devices[1].bytes, 4 * mebibyte);
  adsmFree(words);
  ASSERT_OK(adsmSync());
  EXPECT_EQ(adsmGetMemoryUse(&use, words), adsmErrorInvalidValue);
  use = useOf(nullptr);
  EXPECT_EQ(use.allocated.bytes + use.host.bytes, 0U);
  EXPECT_EQ(use.allocated.peakBytes, 8 * mebibyte);
}

// Threads trade objects through the slots, so most are freed by another thread, or after theirs has ended.
ADSM_TEST(Allocator, LiveObjectsNeverOverlap) {
  struct Slot {
    std::mutex mutex;
    unsigned char* object = nullptr;
    std::size_t bytes = 0;
    unsigned char mark = 0;
  };
  std::vector<Slot> slots(3000);
  for (int generation = 0; generation < 3; ++generation) {
    onThreads(4, [&](int thread) {
      std::mt19937 random(4 * generation + thread);
      for (int step = 0; step < 4000; ++step) {
        Slot& slot = slots[random() % slots.size()];
        const std::lock_guard lock(slot.mutex);
        const std::size_t bytes = 1 + random() % (std::size_t{2} << random() % 15);
        std::size_t kept = std::min(bytes, slot.bytes);
        if (random() % 2 == 0) {
          ASSERT_EQ(adsmFree(std::exchange(slot.object, nullptr)), adsmSuccess);
          kept = 0;
        }
        slot.object = static_cast<unsigned char*>(adsmRealloc(slot.object, slot.bytes = bytes));
        ASSERT_EQ(std::count(slot.object, slot.object + kept, slot.mark), static_cast<std::ptrdiff_t>(kept));
        std::memset(slot.object, slot.mark = random(), bytes);
      }
    });
  }
}

}  // namespace
}  // namespace adsm::test
