// RANDOM_ROUNDS=N runs N times as many programs, each with a seed of its own.
#include <fstream>

#include "apps/check-protocol/generator.hpp"
#include "apps/check-protocol/interpreter.hpp"
#include "apps/check-protocol/shrink.hpp"
#include "tests/api/support.hpp"

namespace adsm::test {
namespace {

using namespace check;

int rounds() {
  const char* asked = std::getenv("RANDOM_ROUNDS");
  return asked != nullptr ? std::stoi(asked) : 1;
}

void expectAgreement(const char* protocol, const Program& program) {
  Settings settings{{"PROTOCOL", protocol}};
  for (const auto& [variable, value] : program.settings)
    settings[variable.substr(std::strlen("ADSM_"))] = value;
  inProcess(settings, [&] {
    EXPECT_EQ(interpret(program), "") << "for adsm check-protocol --replay:\n" << textOf(program);
  });
}

class RandomPrograms : public testing::TestWithParam<const char*> {
 protected:
  static void expectAgreementOf(int count, Shape shape) {
    for (int index = 0; index < count * rounds(); ++index)
      expectAgreement(GetParam(),
                      generate(shape, 256 * index + GetParam()[0] + static_cast<int>(shape), index));
  }
};

TEST_P(RandomPrograms, AgreeWithTheModel) {
  expectAgreementOf(16, Shape::plain);
}

TEST_P(RandomPrograms, AgreeWithTheModelOnSeveralThreads) {
  expectAgreementOf(3, Shape::threaded);
}

TEST_P(RandomPrograms, AgreeWithTheModelWhenDeviceMemoryIsShort) {
  expectAgreementOf(2, Shape::shortOfMemory);
}

TEST(LargeRandomPrograms, AgreeWithTheModel) {
  for (int index = 0; index < 4 * rounds(); ++index)
    expectAgreement(protocols[index % 8 < 5 ? 0 : index % 4], generate(Shape::large, 1 + index, index));
}

INSTANTIATE_TEST_SUITE_P(Protocol, RandomPrograms, testing::ValuesIn(protocols),
                         [](const auto& instance) { return instance.param; });

TEST(RandomProgramsAsData, AreReadBackAsTheyWerePrinted) {
  const std::string file = testing::TempDir() + "program" + std::to_string(getpid());
  for (int seed = 0; seed < 8; ++seed) {
    const Program program = generate(static_cast<Shape>(seed % 4), seed, seed);
    std::ofstream(file) << textOf(program);
    EXPECT_TRUE(readProgram(file) == program) << textOf(program);
  }
  std::remove(file.c_str());
}

TEST(RandomProgramsAsData, ShrinkManyLaunchesToOneThatRepeats) {
  const Program shortest = shrunk(generate(Shape::plain, 1, 0), [](const Program& program) {
    std::uint64_t launches = 0;
    for (const Step& step : program.threads[0]) launches += step.action == Action::launch ? step.times : 0;
    return launches >= 20;
  });
  ASSERT_EQ(shortest.stepCount(), 2) << textOf(shortest);
  EXPECT_EQ(shortest.threads[0][1].times, 20);
}

TEST(RandomProgramsAsData, ShrinkToJustWhatAFailureNeeds) {
  const auto writesMuch = [](const Program& program) {
    for (const Thread& thread : program.threads) {
      for (const Step& step : thread) {
        if (step.action == Action::write && step.bytes >= 1000) return true;
      }
    }
    return false;
  };
  for (int seed = 0; seed < 4; ++seed) {
    EXPECT_EQ(
        textOf(shrunk(generate(Shape::threaded, seed, seed), writesMuch)),
        "set ADSM_DEVICES=virtual:1\nallocate array=A bytes=1000 with=adsmAlloc\nwrite array=A bytes=1000\n");
  }
}

}  // namespace
}  // namespace adsm::test
