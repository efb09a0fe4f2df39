#include "apps/check-protocol/generator.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "apps/check-protocol/kernels.hpp"

namespace adsm::check {
namespace {

constexpr std::uint64_t hugePage = 2 << 20, mostWordsPerLaunch = 6000;

class Generator {
 public:
  Generator(Shape shape, std::uint64_t seed) : shape_(shape), random_(seed) {}

  Thread thread(int steps) {
    Thread thread{{.action = Action::allocate, .bytes = sizes_[0] = sliceBytes, .way = asSlice}};
    for (std::uint64_t array = 1; array < arraysPerThread; ++array) thread.push_back(allocation(array));
    for (int count = 0; count < steps; ++count) thread.push_back(anyStep());
    for (std::uint64_t array = 0; array < arraysPerThread; ++array)
      thread.push_back({.action = Action::read, .array = array, .bytes = sizes_[array]});
    return repaired(thread);
  }

 private:
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  std::uint64_t oneOf(std::initializer_list<std::uint64_t> values) {
    return values.begin()[below(values.size())];
  }

  // Mostly near a few borders, so that steps meet each other there.
  std::uint64_t offsetIn(std::uint64_t array, std::uint64_t bytes) {
    const std::uint64_t size = sizes_[array],
                        border = oneOf({0, size, 3 * pageBytes, hugePage, size / 2, below(size)});
    return std::min(border - std::min(border, below(bytes + 1)), size - bytes);
  }

  void chooseSpans(Step& step, std::uint64_t mostBytes, bool hasFrom) {
    step.bytes =
        1 + below(std::min({mostBytes, sizes_[step.array], sizes_[hasFrom ? step.from : step.array]}));
    step.at = offsetIn(step.array, step.bytes);
    if (hasFrom) step.fromAt = offsetIn(step.from, step.bytes);
  }

  Step allocation(std::uint64_t array) {
    const std::uint64_t limit =
        shape_ == Shape::large
            ? 10 * hugePage + pageBytes
            : oneOf({200, 4 * pageBytes, 40 * pageBytes, 40 * pageBytes, 2 * hugePage + 9 * pageBytes});
    sizes_[array] = below(4) == 0 ? limit : limit / 2 + below(limit / 2);
    return {.action = Action::allocate, .array = array, .bytes = sizes_[array], .way = below(asSlice)};
  }

  Step launch(Step step) {
    // The last kernel loads a pointer, and so needs room for every allocation.
    const bool hasRoom = shape_ == Shape::plain || shape_ == Shape::threaded;
    step.kernel = below(kernels().size() - (hasRoom ? 0 : 1));
    const Kernel& kernel = kernels()[step.kernel];
    const std::uint64_t mostWords =
        shape_ == Shape::large && kernel.isLocal ? 5 * hugePage / 2 : mostWordsPerLaunch;
    chooseSpans(step, mostWords * sizeof(Word), kernel.readsFrom);
    step.width = 1 + below(70);
    step.threads = 17 + below(100);
    step.columns = step.bytes / sizeof(Word) / step.threads + 1 + below(2);
    if (kernel.form == Kernel::Form::gridStride) step.columns = 1 + below(step.columns);
    if (kernel.form == Kernel::Form::oncePerThread && below(2) == 0) {
      step.rows = 5;
      step.columns = step.columns / step.rows + 1;
    }
    step.times = below(6) == 0 ? 3 : 1;  // as iterative programs do
    return step;
  }

  Step anyStep() {
    using enum Action;
    static constexpr std::pair<Action, std::uint64_t> percents[] = {
        {launch, 36}, {write, 17},   {read, 19},    {allocate, 5}, {copy, 4},
        {fill, 3},    {exchange, 4}, {callback, 5}, {wait, 5},     {prefetch, 2}};
    const auto* chosen = percents;
    for (std::uint64_t draw = below(100); draw >= chosen->second; ++chosen) draw -= chosen->second;

    Step step{.action = chosen->first,
              .array = below(arraysPerThread),
              .stream = below(streamsPerThread),
              .way = below(chosen->first == wait ? 3 : 2),
              .seed = below(UINT32_MAX)};
    step.from = (step.array + 1 + below(arraysPerThread - 1)) % arraysPerThread;
    if (step.action == allocate) return allocation(1 + below(arraysPerThread - 1));
    if (step.action == launch) return this->launch(step);
    if (step.action == fill) step.seed = oneOf({0, below(256)});
    const std::uint64_t many = 10 * pageBytes;
    chooseSpans(step,
                step.action == copy ? oneOf({many, many, many, UINT64_MAX})
                                    : oneOf({8, pageBytes, many, many, UINT64_MAX}),
                step.action == copy);
    return step;
  }

  Shape shape_;
  std::mt19937_64 random_;
  std::array<std::uint64_t, arraysPerThread> sizes_{};
};

}  // namespace

Program generate(Shape shape, std::uint64_t seed, std::uint64_t machine) {
  constexpr std::array blockSizes{"4K", "12K", "64K", "2M", "8M"};
  const bool hasFewDevices = shape == Shape::shortOfMemory || shape == Shape::large;
  Program program{{{"ADSM_DEVICES", "virtual:" + std::to_string(1 + machine % (hasFewDevices ? 3 : 16))},
                   {"ADSM_SPLIT", "always"}}};
  if (shape == Shape::large) {
    program.settings["ADSM_VIRTUAL_MEMORY"] = machine % 2 == 0 ? "1G" : "24M";
  } else {
    program.settings.insert({{"ADSM_BLOCK_SIZE", blockSizes[machine % blockSizes.size()]},
                             {"ADSM_VIRTUAL_PEER_ACCESS", (machine + machine / 80) % 2 == 0 ? "off" : "on"},
                             {"ADSM_ROLLING_SIZE", machine % 3 == 0 ? "1" : "auto"},
                             {"ADSM_VIRTUAL_CHECK", std::to_string(seed)}});
  }
  if (shape == Shape::shortOfMemory) program.settings["ADSM_VIRTUAL_MEMORY"] = "14M";

  constexpr std::pair<int, int> threadsAndSteps[] = {{1, 100}, {4, 50}, {3, 60}, {1, 50}};
  const auto [threads, steps] = threadsAndSteps[static_cast<int>(shape)];
  for (int index = 0; index < threads; ++index)
    program.threads.push_back(Generator(shape, seed * 1000 + index).thread(steps));
  return program;
}

}  // namespace adsm::check
