#include "apps/check-protocol/program.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <fstream>
#include <sstream>
#include <utility>

#include "apps/check-protocol/kernels.hpp"

namespace adsm::check {
namespace {

constexpr std::uint64_t mostBytes = 1 << 30;
constexpr std::array actionNames{"allocate", "free",     "write",    "read",     "launch", "copy",
                                 "fill",     "exchange", "callback", "prefetch", "wait"};

Field choice(const char* name, std::uint64_t Step::* value, const std::vector<std::string>& words) {
  return {name, value, 0, words.size() - 1, words};
}

std::vector<Field> launchFields(const Kernel& kernel, std::vector<Field> fields) {
  std::vector<std::string> names;
  for (const Kernel& each : kernels()) names.emplace_back(each.name);
  fields.insert(fields.begin(), choice("kernel", &Step::kernel, names));
  fields.insert(fields.end(), {{"width", &Step::width, 1, 1000},
                               {"blocks", &Step::columns, 1, mostBytes},
                               {"threads", &Step::threads, 1, 1024},
                               {"times", &Step::times, 1, 1000}});
  if (kernel.form == Kernel::Form::oncePerThread) fields.push_back({"rows", &Step::rows, 1, 1000});
  if (kernel.form == Kernel::Form::throughMemory)
    fields.push_back(choice("stored-by", &Step::way, {"host", "kernel"}));
  return fields;
}

bool hasFrom(const Step& step) {
  return step.action == Action::copy || (step.action == Action::launch && kernels()[step.kernel].readsFrom);
}

// False if the step has no place here. A size of 0 is an array that does not exist.
bool fit(Step& step, std::array<std::uint64_t, arraysPerThread>& sizes) {
  std::uint64_t& size = sizes[step.array];
  if (step.action == Action::wait) return true;
  if (step.action == Action::free) return std::exchange(size, 0) != 0;
  if (step.action == Action::allocate) {
    size = step.bytes = step.way == asSlice ? std::min(step.bytes, sliceBytes) : step.bytes;
    return true;
  }
  const std::uint64_t unit = step.action == Action::launch ? sizeof(Word) : 1;
  const std::uint64_t fromSize = hasFrom(step) ? sizes[step.from] : size;
  if (std::min(size, fromSize) < unit || (hasFrom(step) && step.from == step.array)) return false;
  step.bytes = std::min({std::max(step.bytes, unit), size, fromSize}) / unit * unit;
  step.at = std::min(step.at, size - step.bytes) / unit * unit;
  step.fromAt = std::min(step.fromAt, fromSize - step.bytes) / unit * unit;
  if (step.action == Action::launch && kernels()[step.kernel].form != Kernel::Form::gridStride)
    step.columns = std::max(step.columns, (step.bytes / unit - 1) / (step.threads * step.rows) + 1);
  return true;
}

std::string textOf(const Step& step) {
  std::string text = actionNames[static_cast<int>(step.action)];
  for (const Field& field : fieldsOf(step)) {
    const std::uint64_t value = step.*field.value;
    if (!field.words.empty()) {
      text += fmt::format(" {}={}", field.name, field.words[value]);
    } else if (value != Step{}.*field.value || field.value == &Step::bytes) {
      text += fmt::format(" {}={}", field.name, value);
    }
  }
  return text;
}

Step parseStep(const std::string& verb, std::istream& words) {
  const auto* const action = std::ranges::find(actionNames, verb);
  if (action == actionNames.end())
    throw std::runtime_error(
        fmt::format("{} is none of set, thread, {}", verb, fmt::join(actionNames, ", ")));
  Step step{static_cast<Action>(action - actionNames.begin())};
  for (std::string word; words >> word;) {
    const std::string name = word.substr(0, word.find('=')), text = word.substr(word.find('=') + 1);
    const std::vector<Field> fields = fieldsOf(step);
    const auto field = std::ranges::find(fields, name, &Field::name);
    if (field == fields.end()) throw std::runtime_error(fmt::format("this {} takes no {}", verb, name));
    std::uint64_t value = std::ranges::find(field->words, text) - field->words.begin();
    if (field->words.empty()) {
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
      if (error != std::errc{} || *end != '\0') value = UINT64_MAX;
    }
    if (value < field->least || value > field->most) {
      throw std::runtime_error(field->words.empty()
                                   ? fmt::format("{} takes {} to {}", name, field->least, field->most)
                                   : fmt::format("{} takes {}", name, fmt::join(field->words, ", ")));
    }
    step.*field->value = value;
  }
  return step;
}

void parseLine(const std::string& line, Program& program) {
  std::istringstream words(line.substr(0, line.find('#')));
  std::string verb;
  if (!(words >> verb)) return;
  if (verb == "set") {
    for (std::string word; words >> word;)
      program.settings[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    return;
  }
  if (verb == "thread" || program.threads.empty()) program.threads.emplace_back();
  if (verb == "thread") return;
  Thread& thread = program.threads.back();
  thread.push_back(parseStep(verb, words));
  const Thread fitted = repaired(thread);
  if (fitted.size() < thread.size())
    throw std::runtime_error("it needs arrays that are allocated, distinct and large enough");
  if (fitted != thread)
    throw std::runtime_error("it does not fit its arrays or its grid; this does: " + textOf(fitted.back()));
}

}  // namespace

std::size_t Program::stepCount() const {
  std::size_t count = 0;
  for (const Thread& thread : threads) count += thread.size();
  return count;
}

std::span<const Kernel> kernels() {
  static constexpr Kernel table[] = {
#define ADSM_KERNEL(name, form, Body, isLocal, readsFrom) {name, Kernel::Form::form, isLocal, readsFrom},
#include "apps/check-protocol/kernels.def"
#undef ADSM_KERNEL
  };
  return table;
}

std::vector<Field> fieldsOf(const Step& step) {
  const std::vector<std::string> arrays{"A", "B", "C", "D", "E"};
  const Field array = choice("array", &Step::array, arrays), at{"at", &Step::at, 0, mostBytes},
              bytes{"bytes", &Step::bytes, 1, mostBytes}, from = choice("from", &Step::from, arrays),
              fromAt{"from-at", &Step::fromAt, 0, mostBytes},
              stream{"stream", &Step::stream, 0, streamsPerThread - 1},
              seed{"seed", &Step::seed, 0, UINT32_MAX};
  switch (step.action) {
    case Action::allocate:
      return {array, bytes,
              choice("with", &Step::way, {"adsmAlloc", "adsmCalloc", "cudaMallocManaged", "slice"})};
    case Action::free: return {array};
    case Action::write: return {array, at, bytes, seed};
    case Action::read: return {array, at, bytes};
    case Action::launch:
      return launchFields(kernels()[step.kernel],
                          hasFrom(step) ? std::vector{array, at, bytes, from, fromAt, stream, seed}
                                        : std::vector{array, at, bytes, stream, seed});
    case Action::copy: return {array, at, bytes, from, fromAt, stream};
    case Action::fill: return {array, at, bytes, stream, {"value", &Step::seed, 0, 255}};
    case Action::exchange:
      return {array, at, bytes, stream, choice("through", &Step::way, {"pageable", "pinned"})};
    case Action::callback: return {array, at, bytes, stream, seed};
    case Action::prefetch: return {array, at, bytes, stream, choice("to", &Step::way, {"host", "device"})};
    case Action::wait: return {choice("for", &Step::way, {"all", "stream", "event"}), stream};
  }
  return {};
}

Thread repaired(const Thread& thread) {
  Thread steps;
  std::array<std::uint64_t, arraysPerThread> sizes{};
  bool hasSlice = false;
  for (const Step& given : thread) {
    Step step{given.action};
    for (const Field& field : fieldsOf(given))
      step.*field.value = std::clamp(given.*field.value, field.least, field.most);
    if (step.action == Action::allocate && step.way == asSlice && std::exchange(hasSlice, true)) continue;
    if (fit(step, sizes)) steps.push_back(step);
  }
  return steps;
}

std::string textOf(const Program& program) {
  std::string text;
  for (const auto& [variable, value] : program.settings) text += fmt::format("set {}={}\n", variable, value);
  for (const Thread& thread : program.threads) {
    if (program.threads.size() > 1) text += "thread\n";
    for (const Step& step : thread) text += textOf(step) + "\n";
  }
  return text;
}

Program readProgram(const std::string& file) {
  std::ifstream text(file);
  if (!text) throw std::runtime_error(fmt::format("cannot read {}: {}", file, std::strerror(errno)));
  Program program;
  int number = 1;
  try {
    for (std::string line; std::getline(text, line); ++number) parseLine(line, program);
  } catch (const std::runtime_error& failure) {
    throw std::runtime_error(fmt::format("{}:{}: {}", file, number, failure.what()));
  }
  if (program.threads.empty() && program.settings.empty())
    throw std::runtime_error(file + " holds no program");
  return program;
}

}  // namespace adsm::check
