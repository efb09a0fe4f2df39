// What a program may assume of shared memory.
#include <sys/prctl.h>

#include <barrier>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>
#include <vector>

#include "tests/api/kernels.hpp"
#include "tests/api/support.hpp"

namespace adsm::test {
namespace {

class SharedMemory : public testing::TestWithParam<const char*> {
 protected:
  static Settings with(Settings settings) {
    settings.merge(Settings{{"PROTOCOL", GetParam()}, {"DEVICES", "virtual:3"}, {"SPLIT", "always"}});
    return settings;
  }
};

TEST_P(SharedMemory, PointersStoredByEitherSideWorkOnBoth) {
  inProcess(with({{"VIRTUAL_CHECK", "1"}}), [] {
    constexpr int lists = 600, length = 5;
    Node** heads = allocate<Node*>(lists);
    for (int index = 0; index < lists * length; ++index) {
      Node*& head = heads[index % lists];
      head = new (adsmMalloc(sizeof(Node))) Node{head, index};
    }
    for (int pass = 0; pass < 3; ++pass) EXPECT_OK(reverseLists(heads, lists));
    int right = 0;
    for (int list = 0; list < lists; ++list) {
      int index = list;
      for (const Node* node = heads[list]; node != nullptr; node = node->next, index += lists) {
        right += node->value == 8 * index;
      }
    }
    EXPECT_EQ(right, lists * length);
  });
}

TEST_P(SharedMemory, SixteenThreadsFaultingOnOneBlockCauseOneTransfer) {
  inProcess(with({}), [] {
    constexpr std::size_t count = 200'000;
    int* values = allocateRamp(count);
    EXPECT_OK(increment(values, count));
    std::barrier start(16);
    std::vector<std::jthread> threads(16);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        start.arrive_and_wait();
        EXPECT_EQ(countOffRamp(values, count, 1, 1), 0);
      });
    }
    threads.clear();
    EXPECT_EQ(currentStats().deviceToHostBytes, count * sizeof(int));
  });
}

TEST_P(SharedMemory, TheCpuAndKernelsWriteNeighboursOnOnePage) {
  inProcess(with({{"BLOCK_SIZE", "4K"}, {"ROLLING_SIZE", "1"}}), [] {
    constexpr int rounds = 300, count = 500;
    int* values = allocate<int>(count + 1);
    std::atomic<bool> launching = true;
    int added = 0;
    std::thread writer([&] {
      for (volatile int* own = values + count; launching; ++added) *own = *own + 1;
    });
    for (int round = 0; round < rounds; ++round) EXPECT_OK(increment(values, count));
    launching = false;
    writer.join();
    EXPECT_EQ(countOffRamp(values, count, 0, rounds), 0);
    EXPECT_EQ(values[count], added);
  });
}

TEST_P(SharedMemory, AStoreAcrossTwoBlocksMakesProgress) {
  inProcess(with({{"BLOCK_SIZE", "4K"}, {"ROLLING_SIZE", "1"}}), [] {
    int* values = allocate<int>(2048);
    EXPECT_OK(increment(values, 2048));
    constexpr std::uint64_t both = 0x0000'0005'0000'0003;
    std::memcpy(values + 1023, &both, sizeof both);
    EXPECT_OK(increment(values, 2048));
    EXPECT_EQ(std::vector(values + 1022, values + 1026), (std::vector{2, 4, 6, 2}));
  });
}

TEST_P(SharedMemory, MemoryFreedUnderAQueuedKernelComesBackAsZero) {
  inProcess(with({{"VIRTUAL_CHECK", "2"}}), [] {
    for (const std::size_t count : {100, 600'000, 100, 5000, 600'000}) {
      int* values = allocate<int>(count);
      EXPECT_EQ(countOffRamp(values, count, 0, 0), 0);
      std::fill_n(values, count, 9);
      EXPECT_OK(increment(values, std::min<std::size_t>(count, 3000)));
      EXPECT_OK(adsmFree(values));
    }
    EXPECT_OK(adsmSync());
  });
}

INSTANTIATE_TEST_SUITE_P(Protocol, SharedMemory, testing::ValuesIn(protocols),
                         [](const auto& instance) { return instance.param; });

TEST(Mappings, RunningOutOfThemOnlyCostsFaults) {
  inProcess({{"DEVICES", "virtual:1"}, {"BLOCK_SIZE", "4K"}}, [] {
    constexpr std::size_t pagesTouched = 34'000, stride = 2048;  // each is a mapping, as is each gap
    int* values = allocate<int>(pagesTouched * stride);
    for (std::size_t page = 0; page < pagesTouched; ++page) values[page * stride] = 1;
    std::size_t sum = 0;
    for (std::size_t page = 0; page < pagesTouched; page += 100) sum += values[page * stride];
    EXPECT_EQ(sum, pagesTouched / 100);
  });
}

// Bytes of the program's view of this array that are mapped by huge pages, according to Linux.
std::size_t hugeBytesOf(const void* array, std::size_t bytes) {
  std::ifstream mappings("/proc/self/smaps");
  std::size_t total = 0;
  bool inside = false;
  for (std::string word; mappings >> word;) {
    if (word == "ShmemPmdMapped:" && mappings >> word && inside) total += std::stoull(word) << 10;
    if (word.find('-') == 12)
      inside = std::stoull(word, nullptr, 16) - reinterpret_cast<std::size_t>(array) < bytes;
  }
  return total;
}

TEST(HugePages, ComeBackAfterSparseAccessAndAreNotNeeded) {
  for (const bool allowed : {true, false}) {
    inProcess({{"DEVICES", "virtual:1"}}, [allowed] {
      constexpr std::size_t bytes = 64 * mebibyte, count = bytes / sizeof(int);
      if (!allowed) prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
      int* values = allocateRamp(count);
      const std::size_t atFirst = hugeBytesOf(values, bytes);
      EXPECT_OK(increment(values, count));
      for (std::size_t index = 5000; index < count; index += 300'001) EXPECT_EQ(values[index]++, index + 1);
      std::iota(values, values + count, 7);
      EXPECT_GE(hugeBytesOf(values, bytes) + 4 * mebibyte, atFirst);
      EXPECT_OK(increment(values, count));
      EXPECT_EQ(countOffRamp(values, count, 1, 8), 0);
    });
  }
}

TEST(Modules, AFileAsAWindowsEditorSavesItRunsAndSharesItsVariables) {
  inProcess({{"DEVICES", "virtual:2"}, {"SPLIT", "always"}}, [] {
    const std::string path = testing::TempDir() + "adsm-module-" + std::to_string(getpid()) + ".ptx";
    std::ofstream(path)
        << "\xEF\xBB\xBF.version 8.0\r\n.target sm_75\r\n.address_size 64\r\n"
           ".global .u32 addend = 40;\r\n"
           ".visible .entry number(.param .u64 out) {\r\n"
           "  .reg .u32 %index, %value; .reg .u64 %address;\r\n"
           "  ld.param.u64 %address, [out]; mov.u32 %index, %ctaid.x;\r\n"
           "  ld.global.u32 %value, [addend]; add.u32 %value, %value, %index;\r\n"
           "  mad.wide.u32 %address, %index, 4, %address; st.u32 [%address], %value; ret;\r\n}\r\n";
    adsmModule_t module = nullptr;
    const void* kernel = nullptr;
    void* addend = nullptr;
    EXPECT_OK(adsmModuleLoad(&module, path.c_str()));
    std::filesystem::remove(path);
    EXPECT_EQ(adsmModuleGetKernel(&kernel, module, "absent"), adsmErrorInvalidKernel);
    EXPECT_OK(adsmModuleGetKernel(&kernel, module, "number"));
    EXPECT_OK(adsmModuleGetVariable(&addend, nullptr, module, "addend"));
    int* values = allocate<int>(9);
    void* arguments[] = {&values};
    for (const int expected : {40, 41}) {
      EXPECT_OK(adsmLaunch(kernel, {9, 1, 1}, {1, 1, 1}, arguments, 0, nullptr));
      ++*static_cast<int*>(addend);
      EXPECT_EQ(countOffRamp(values, 9, 1, expected), 0);
    }
  });
}

}  // namespace
}  // namespace adsm::test
