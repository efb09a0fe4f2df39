// RANDOM_ROUNDS=N runs N times as many programs, each with a seed of its own.
#include "tests/api/random_program.hpp"

#include "tests/api/support.hpp"

namespace adsm::test {
namespace {

constexpr const char* blockSizes[] = {"4K", "12K", "64K", "2M", "8M"};

int rounds() {
  const char* asked = std::getenv("RANDOM_ROUNDS");
  return asked != nullptr ? std::stoi(asked) : 1;
}

void expectAgreement(Settings settings, const RandomProgram& program) {
  settings.emplace("VIRTUAL_CHECK", std::to_string(program.seed));
  settings.emplace("SPLIT", "always");
  inProcess(settings, [&] { EXPECT_EQ(run(program), "") << "seed " << program.seed; });
}

class RandomPrograms : public testing::TestWithParam<const char*> {
 protected:
  // Over 16 programs each device count comes once; over 160, each with every block size and peer access.
  static Settings machine(int index) {
    return {{"PROTOCOL", GetParam()},
            {"DEVICES", "virtual:" + std::to_string(1 + index % 16)},
            {"BLOCK_SIZE", blockSizes[index % std::size(blockSizes)]},
            {"VIRTUAL_PEER_ACCESS", (index + index / 80) % 2 == 0 ? "off" : "on"},
            {"ROLLING_SIZE", index % 3 == 0 ? "1" : "auto"}};
  }

  static std::uint64_t seed(int index) { return 256 * index + GetParam()[0]; }
};

TEST_P(RandomPrograms, AgreeWithTheModel) {
  for (int index = 0; index < 16 * rounds(); ++index) expectAgreement(machine(index), {.seed = seed(index)});
}

TEST_P(RandomPrograms, AgreeWithTheModelOnSeveralThreads) {
  for (int index = 0; index < 3 * rounds(); ++index) {
    expectAgreement(machine(index), {.seed = seed(index) + 1, .steps = 50, .threads = 4});
  }
}

TEST_P(RandomPrograms, AgreeWithTheModelWhenDeviceMemoryIsShort) {
  for (int index = 0; index < 2 * rounds(); ++index) {
    Settings settings = machine(index);
    settings["DEVICES"] = "virtual:" + std::to_string(1 + index % 3);
    settings["VIRTUAL_MEMORY"] = "14M";
    expectAgreement(settings, {.seed = seed(index) + 2, .steps = 60, .threads = 3, .storesPointers = false});
  }
}

TEST(LargeRandomPrograms, AgreeWithTheModel) {
  for (int index = 0; index < 4 * rounds(); ++index) {
    expectAgreement({{"PROTOCOL", protocols[index % 8 < 5 ? 0 : index % 4]},
                     {"DEVICES", "virtual:" + std::to_string(1 + index % 3)},
                     {"VIRTUAL_MEMORY", index % 2 == 0 ? "1G" : "24M"},
                     {"VIRTUAL_CHECK", "off"}},
                    {.seed = 1U + index, .steps = 50, .large = true, .storesPointers = false});
  }
}

INSTANTIATE_TEST_SUITE_P(Protocol, RandomPrograms, testing::ValuesIn(protocols),
                         [](const auto& instance) { return instance.param; });

TEST(RandomProgramsAsACheck, FailUnderAProtocolThatDropsOneCopy) {
  const char* plugIn = std::getenv("DROPPING_PROTOCOL");
  if (plugIn == nullptr) GTEST_SKIP() << "DROPPING_PROTOCOL does not name the plug-in";
  inProcess({{"PROTOCOL", plugIn}, {"DEVICES", "virtual:2"}, {"SPLIT", "always"}, {"VIRTUAL_CHECK", "1"}},
            [] {
              std::string failures;
              for (std::uint64_t seed = 1; seed <= 10 && failures.empty(); ++seed) {
                failures = run({.seed = seed, .storesPointers = false});
              }
              EXPECT_TRUE(failures.starts_with("wrong byte")) << failures;
            });
}

}  // namespace
}  // namespace adsm::test
