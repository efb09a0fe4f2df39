// STRESS_SECONDS=N sets how long each protocol runs.
#include <sys/mman.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <random>

#include "tests/host/support.hpp"

namespace adsm::test {
namespace {

// One thread's array, whose words count up from `first`, and the random things that it does to it.
class Worker {
 public:
  explicit Worker(unsigned seed) : random_(seed) { replace(); }

  void step() {
    switch (random_() % 16) {
      case 0: return replace();
      case 1: return grow();
      case 2: return throughAFile();
      case 3: return rewriteInAScope();
      case 4: return random_() % 8 == 0 ? checkInAChild() : check();
      case 5: return random_() % 16 == 0 ? chasePointers() : check();
      case 6: return std::iota(words_, words_ + count_, first_ = random_());
      case 7:
      case 8: {
        const std::size_t index = random_() % count_;
        ASSERT_EQ(words_[index], static_cast<Word>(first_ + index));
        return;
      }
      default: ASSERT_OK(addToEach(words_, count_, 3)); first_ += 3;
    }
  }

  void check() const { ASSERT_EQ(countingPrefix(words_, count_, first_), count_); }

 private:
  void replace() {
    const std::size_t count = 1 + random_() % (std::size_t{4} << random_() % 17);
    const bool fromMalloc = mallocIsShared_ && random_() % 2 == 0;
    auto* words = static_cast<Word*>(fromMalloc ? malloc(4 * count) : adsmMalloc(4 * count));
    std::memcpy(words, words_ != nullptr ? words_ : &first_, 4 * std::min(count, count_));
    for (std::size_t index = count_; index < count; ++index) words[index] = first_ + index;
    if (fromMalloc_) {
      free(words_);
    } else {
      ASSERT_OK(adsmFree(words_));
    }
    std::tie(words_, count_, fromMalloc_) = std::tuple(words, count, fromMalloc);
  }

  void grow() {
    const std::size_t count = count_ + 1 + random_() % 5000;
    words_ = static_cast<Word*>(fromMalloc_ ? realloc(words_, 4 * count) : adsmRealloc(words_, 4 * count));
    for (; count_ < count; ++count_) words_[count_] = first_ + count_;
  }

  void throughAFile() {
    ASSERT_EQ(pwrite(file_, words_, 4 * count_, 0), ssize_t(4 * count_));
    std::memset(words_, 0, 4 * count_);
    ASSERT_EQ(pread(file_, words_, 4 * count_, 0), ssize_t(4 * count_));
  }

  void rewriteInAScope() {
    ASSERT_OK(adsmHostAccessBegin(words_, 4 * count_, adsmAccessReadWrite));
    for (std::size_t index = 0; index < count_; ++index) ++words_[index];
    ++first_;
    ASSERT_OK(adsmHostAccessEnd(words_));
  }

  void checkInAChild() {
    const auto child = [&] {
      const bool right = countingPrefix(words_, count_, first_) == count_;
      std::memset(words_, 0, 4 * count_);
      return right && adsmMalloc(100) != nullptr && malloc(100'000) != nullptr ? 0 : 1;
    };
    ASSERT_EQ(inFork(child), 0);
  }

  // This takes every thread's memory from the host.
  static void chasePointers() {
    auto* nodes = static_cast<Node*>(adsmMalloc(2 * sizeof(Node)));
    nodes[0] = {nodes + 1, 1};
    nodes[1] = {nullptr, 2};
    ASSERT_OK(addAlong(nodes, 10));
    ASSERT_EQ(nodes[0].value + nodes[1].value, 23U);
    ASSERT_OK(adsmFree(nodes));
  }

  const bool mallocIsShared_ = std::getenv("LD_PRELOAD") != nullptr &&
                               std::strstr(std::getenv("LD_PRELOAD"), "adsm-malloc") != nullptr;
  std::mt19937 random_;
  int file_ = memfd_create("stress", 0);
  Word* words_ = nullptr;
  std::size_t count_ = 0;
  Word first_ = 0;
  bool fromMalloc_ = false;
};

TEST(Stress, SixteenThreadsAllocateLaunchFaultDoIoAndFork) {
  const char* asked = std::getenv("STRESS_SECONDS");
  const std::chrono::duration<double> length(asked != nullptr ? std::stod(asked) : 0.5);
  for (const char* protocol : protocols) {
    inProcess(
        {{"DEVICES", "virtual:4"}, {"SPLIT", "always"}, {"PROTOCOL", protocol}, {"BLOCK_SIZE", "64K"}}, [&] {
          // Compiling the kernels is not to use the time up.
          onDevice(wordsPerMebibyte, 1);
          takeEverythingFromTheHost();
          EXPECT_OK(adsmSync());
          const auto end = std::chrono::steady_clock::now() + length;
          std::atomic<long> steps = 0;
          onThreads(16, [&](int thread) {
            Worker worker(thread);
            for (int own = 0; own < 20 || std::chrono::steady_clock::now() < end; ++own, ++steps) {
              ASSERT_NO_FATAL_FAILURE(worker.step());
            }
            worker.check();
          });
          std::cout << protocol << ": " << steps << " steps, " << currentStats().launches << " launches\n";
        });
  }
}

}  // namespace
}  // namespace adsm::test
