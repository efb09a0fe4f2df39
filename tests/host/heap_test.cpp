// These run with libadsm-malloc preloaded.
#include <fcntl.h>
#include <malloc.h>
#include <sys/syscall.h>

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <fstream>
#include <memory>
#include <mutex>

#include "tests/host/support.hpp"

namespace adsm::test {
namespace {

bool hasLoadedADriver() {
  std::string maps;
  std::getline(std::ifstream("/proc/self/maps"), maps, '\0');
  return maps.find("libadsm-vgpu") != std::string::npos || maps.find("libcuda.") != std::string::npos;
}

ADSM_TEST(Heap, AVectorOfAnySizeGoesStraightToAKernel, {"SPLIT", "always"}) {
  for (const std::size_t count : {1, 1000, 5000, 100'000, 1'000'001}) {
    std::vector<Word> words = counting(count, 5);
    ASSERT_OK(addToEach(words.data(), count, 1));
    EXPECT_EQ(countingPrefix(words.data(), count, 6), count);
    for (std::size_t index = count; index < 2 * count; ++index) words.push_back(6 + index);
    ASSERT_OK(addToEach(words.data(), 2 * count, 1));
    EXPECT_EQ(countingPrefix(words.data(), 2 * count, 7), 2 * count);
  }
}

ADSM_TEST(Heap, ALargeObjectStaysOnTheDeviceAndZerosDoNotMove) {
  constexpr std::size_t count = 3 * wordsPerMebibyte;
  for (int generation = 0; generation < 2; ++generation) {
    const std::vector<Word> terms = counting(count, 0);
    std::vector<Word> sums(count);
    const adsmStats moved = statsOf([&] {
      for (int round = 0; round < 3; ++round) EXPECT_OK(addToEachOf(sums.data(), terms.data(), count));
    });
    EXPECT_EQ(moved.hostToDeviceBytes, 4 * count);
    EXPECT_EQ(moved.deviceToHostBytes, 0U);
    EXPECT_EQ(sums.back(), 3 * (count - 1));
    EXPECT_EQ(inFork([&] { return sums[2] == 6 && (sums = {}, calloc(count, 4) != nullptr) ? 0 : 1; }), 0);
    EXPECT_EQ(sums[2], 6U);
  }
}

ADSM_TEST(Heap, OnlyTheMergedResultOfASplitLaunchReachesIt, {"SPLIT", "always"}, {"DEVICES", "virtual:3"}) {
  for (const Word binCount : {100, 10'000}) {
    std::vector<Word> bins(binCount, 7), values(std::size_t{30} * binCount);
    for (std::size_t index = 0; index < values.size(); ++index) values[index] = index % binCount;
    for (Word round = 1; round <= 3; ++round) {
      ASSERT_OK(countByValue(bins.data(), values.data(), values.size()));
      EXPECT_EQ(std::ranges::count(bins, 7 + 30 * round), binCount);
    }
  }
  EXPECT_GT(currentStats().splitLaunches, 0U);
}

ADSM_TEST(Heap, UnchangedSmallObjectsAreNotSentAgain) {
  std::vector<Word> words = counting(3000, 5);
  ASSERT_OK(addToEach(words.data(), words.size(), 1));
  EXPECT_EQ(statsOf([&] { addToEach(words.data(), words.size(), 1); }).hostToDeviceBytes, 0U);
  EXPECT_EQ(countingPrefix(words.data(), words.size(), 7), words.size());
}

ADSM_TEST(Heap, AKernelFollowsPointersThroughEveryKindOfMemory) {
  Node* list = nullptr;
  for (Word index = 0; index < 1000; ++index) list = new Node{list, 1};
  for (void* memory :
       {malloc(20'000), calloc(1, mebibyte), memalign(4096, 16), adsmMalloc(16), adsmMalloc(mebibyte),
        ::operator new(64, std::align_val_t{64}), static_cast<void*>(new char[16])}) {
    list = new (memory) Node{list, 1};
  }
  const auto sum = std::make_unique<Word>();
  ASSERT_OK(addAlong(list, 2));
  ASSERT_OK(sumAlong(list, sum.get()));
  EXPECT_EQ(*sum, 3U * 1007);
  for (const Node* node = list; node != nullptr; node = node->next) ASSERT_EQ(node->value, 3U);
}

ADSM_TEST(Heap, SmallObjectsAreNeverProtectedAndKeepTheCpusWrites) {
  struct Record {
    Node node;
    volatile Word written = 0;
    char path[16] = "/dev/null";
  };
  const auto record = std::make_unique<Record>();
  std::atomic<bool> done = false;
  Word written = 0;
  std::thread writer([&] {
    for (; !done; ++written) {
      record->written = record->written + 1;
      ASSERT_EQ(syscall(SYS_faccessat, AT_FDCWD, record->path, F_OK), 0);
    }
  });
  for (int round = 0; round < 20; ++round) EXPECT_OK(addAlong(&record->node, 1));
  done = true;
  writer.join();
  EXPECT_EQ(record->node.value, 20U);
  EXPECT_EQ(Word{record->written}, written);
}

ADSM_TEST(Heap, WritesAndBlockedReadsSurviveAnObjectsPromotion) {
  constexpr std::size_t count = wordsPerMebibyte;
  std::vector<Word> words = counting(count, 5);
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  std::thread reader([&] { EXPECT_EQ(read(ends[0], &words[0], 4), 4); });
  std::atomic<bool> done = false;
  Word written = 0;
  std::thread writer([&] {
    for (volatile Word& word = words[1]; !done; ++written) word = word + 1;
  });
  usleep(10'000);
  EXPECT_OK(addToEach(&words[2], count - 2, 1));
  done = true;
  EXPECT_EQ(write(ends[1], &count, 4), 4);
  reader.join();
  writer.join();
  EXPECT_EQ(words[0], count);
  EXPECT_EQ(words[1], 6 + written);
  EXPECT_EQ(countingPrefix(&words[2], count - 2, 8), count - 2);
}

ADSM_TEST(Heap, FollowsLibcsRulesAndLoadsNoDriver) {
  const volatile std::size_t huge = SIZE_MAX / 2;
  EXPECT_EQ(malloc(huge), nullptr);
  EXPECT_EQ(errno, ENOMEM);
  EXPECT_EQ(calloc(huge, 4), nullptr);
  EXPECT_THROW(::operator delete(::operator new(huge)), std::bad_alloc);
  EXPECT_EQ(::operator new(huge, std::nothrow), nullptr);
  void* aligned = nullptr;
  EXPECT_EQ(posix_memalign(&aligned, 24, 8), EINVAL);
  ASSERT_EQ(posix_memalign(&aligned, mebibyte, 8), 0);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(aligned) % mebibyte, 0U);

  char* text = strdup("kept");
  for (const std::size_t bytes : {100, 20'000, 90'000, 5'000'000, 30'000, 5}) {
    text = static_cast<char*>(realloc(text, bytes));  // NOLINT(bugprone-suspicious-realloc-usage)
    ASSERT_STREQ(text, "kept");
    ASSERT_GE(malloc_usable_size(text), bytes);
    std::memset(text + 5, 1, malloc_usable_size(text) - 5);
    free(std::memset(malloc(bytes), 1, bytes));
    const auto* zeros = static_cast<char*>(calloc(1, bytes));
    EXPECT_EQ(std::count(zeros, zeros + bytes, 0), static_cast<std::ptrdiff_t>(bytes));
  }
  EXPECT_FALSE(hasLoadedADriver());
  ASSERT_OK(addToEach(reinterpret_cast<Word*>(text), 1, 1));
  EXPECT_TRUE(hasLoadedADriver());
  EXPECT_STREQ(text, "lept");
}

TEST(Heap, FreeingTwiceStopsTheProgram) {
  void (*const volatile release)(void*) = free;
  for (const std::size_t bytes : {8, 100'000}) {
    void* object = malloc(bytes);
    EXPECT_DEATH((release(object), release(object)), "freed already");
  }
}

// The lock shares a page with words that kernels write.
template <std::size_t count>
struct Mailbox {
  std::mutex mutex;
  std::condition_variable changed;
  int turn = 0;
  Word words[count]{};

  void playWhileKernelsRun() {
    constexpr int turns = 2000;
    std::atomic<int> players = 2;
    Word launches = 1;
    EXPECT_OK(addToEach(words, 100, 1));
    onThreads(3, [&](int thread) {
      for (; thread == 2 && players != 0; ++launches) EXPECT_OK(addToEach(words, 100, 1));
      for (int mine = thread; thread != 2 && mine < turns; mine += 2) {
        std::unique_lock lock(mutex);
        changed.wait(lock, [&] { return turn == mine; });
        ++turn;
        changed.notify_all();
      }
      if (thread != 2) --players;
    });
    EXPECT_EQ(turn, turns);
    EXPECT_EQ(words[99], launches);
  }
};

ADSM_TEST(Heap, LocksWorkBesideAKernelsData, {"VIRTUAL_CHECK", "off"}) {
  std::make_unique<Mailbox<100>>()->playWhileKernelsRun();
  std::make_unique<Mailbox<wordsPerMebibyte>>()->playWhileKernelsRun();
  (new (shared<Mailbox<100>>()) Mailbox<100>)->playWhileKernelsRun();
}

}  // namespace
}  // namespace adsm::test
