// The programs of the random-program test, as data: they are generated, printed, read back and shrunk.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace adsm::check {

constexpr std::uint64_t pageBytes = 4096, arraysPerThread = 5, streamsPerThread = 3, sliceBytes = 30'004;

enum class Action : std::uint8_t {
  allocate,
  free,
  write,
  read,
  launch,
  copy,
  fill,
  exchange,
  callback,
  prefetch,
  wait
};

// The meanings of Step::way.
enum Allocator : std::uint8_t {
  byAlloc,
  byCalloc,
  byMallocManaged,
  asSlice /* of an object that all threads use */
};
enum Wait : std::uint8_t { forAll, forStream, forEvent };

// An action uses the fields that `fieldsOf` lists. The defaults are the simplest values.
struct Step {
  Action action = Action::wait;
  std::uint64_t array = 0, at = 0, bytes = 1;
  std::uint64_t from = 0, fromAt = 0;  // a second array, with as many bytes
  std::uint64_t stream = 0, way = 0;
  std::uint64_t seed = 0;  // of the values that it writes
  std::uint64_t kernel = 0, width = 1, columns = 1, rows = 1, threads = 32, times = 1;

  bool operator==(const Step&) const = default;
};

using Thread = std::vector<Step>;  // each has arrays and streams of its own

struct Program {
  std::map<std::string, std::string> settings;  // by variable
  std::vector<Thread> threads;

  std::size_t stepCount() const;
  bool operator==(const Program&) const = default;
};

struct Kernel {
  enum class Form : std::uint8_t { oncePerThread, gridStride, throughMemory };
  const char* name;
  Form form;
  bool isLocal, readsFrom;
};
std::span<const Kernel> kernels();

struct Field {
  const char* name;
  std::uint64_t Step::* value;
  std::uint64_t least, most;
  std::vector<std::string> words;  // for its values; with none, it is written as a number
};
std::vector<Field> fieldsOf(const Step& step);

// The nearest steps that can run: those on arrays that do not exist are dropped, and spans and grids made to
// fit.
Thread repaired(const Thread& thread);

std::string textOf(const Program& program);
Program readProgram(const std::string& file);  // throws, naming the line

}  // namespace adsm::check
