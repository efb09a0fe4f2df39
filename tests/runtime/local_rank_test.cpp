#include "libadsm/runtime/local_rank.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

namespace adsm::runtime {
namespace {

using Shares = std::vector<std::vector<int>>;

// Each letter is the socket of a rank, or of a GPU. A rank on '*' is not bound.
Shares deal(std::string_view ranks, std::string_view gpus) {
  std::vector<std::vector<bool>> near;
  for (const char rank : ranks) {
    near.emplace_back();
    for (const char gpu : gpus) near.back().push_back(rank == gpu || rank == '*');
  }
  Shares shares;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) shares.push_back(nearestGpus(near, rank));
  return shares;
}

TEST(NearestGpus, AreThoseOfTheRanksSocket) {
  EXPECT_EQ(deal("abab", "aabb"), (Shares{{0}, {2}, {1}, {3}}));
  EXPECT_EQ(deal("ab", "bbaa"), (Shares{{2, 3}, {0, 1}}));
  EXPECT_EQ(deal("aabb", "ba"), (Shares{{1}, {1}, {0}, {0}}));
}

TEST(NearestGpus, LeaveNoGpuIdleWhenTheRanksCrowdOnOneSocket) {
  EXPECT_EQ(deal("aa", "aabb"), (Shares{{0, 2}, {1, 3}}));
  EXPECT_EQ(deal("aaaa", "ab"), (Shares{{0}, {0}, {1}, {1}}));
  EXPECT_EQ(deal("aaa", "aab"), (Shares{{0}, {1}, {2}}));
}

TEST(NearestGpus, AreAnEvenShareForRanksThatAreNotBound) {
  EXPECT_EQ(deal("**", "aabb"), (Shares{{0, 1}, {2, 3}}));
}

// Two packages: the first has processor `first` and the GPU on bus 2, the second the GPU on bus 1.
std::string machineWith(int first, int second) {
  const auto sets = [](unsigned processors) {
    std::ostringstream text;
    text << std::hex << " cpuset=\"0x" << processors << "\" complete_cpuset=\"0x" << processors
         << R"(" nodeset="0x1" complete_nodeset="0x1")";
    return text.str();
  };
  const auto package = [&](int processor, const std::string& bus) {
    return "<object type=\"Package\"" + sets(1U << processor) + "><object type=\"PU\" os_index=\"" +
           std::to_string(processor) + '"' + sets(1U << processor) +
           "/><object type=\"PCIDev\" pci_busid=\"0000:" + bus +
           ":00.0\" pci_type=\"0302 [10de:2330] [10de:16c1] a1\"/></object>";
  };
  const std::string all = sets(1U << first | 1U << second);
  return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\"><object type=\"Machine\"" +
         all + "><object type=\"NUMANode\" os_index=\"0\"" + all + "/>" + package(first, "02") +
         package(second, "01") + "</object></topology>\n";
}

TEST(NearestGpus, FollowTheProcessorsThatAProcessIsBoundTo) {
  const int own = sched_getcpu();
  if (own > 30) GTEST_SKIP() << "the made-up machine has 32 processors";
  cpu_set_t processors{};
  CPU_SET(own, &processors);
  ASSERT_EQ(sched_setaffinity(0, sizeof processors, &processors), 0);
  const std::string path = testing::TempDir() + "adsm-machine-" + std::to_string(getpid()) + ".xml";
  std::ofstream(path) << machineWith(own, own + 1);
  setenv("HWLOC_XMLFILE", path.c_str(), 1);

  setLocalProcesses(0, {getpid(), getpid()});
  EXPECT_EQ(chooseGpus({"0000:01:00.0", "0000:02:00.0"}), std::vector{1});
  unlink(path.c_str());
}

}  // namespace
}  // namespace adsm::runtime
