#include <adsm/adsm.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <functional>
#include <future>
#include <memory>
#include <random>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "tests/api/random_kernels.cuh"
#include "tests/api/random_program.hpp"

namespace adsm::test {
namespace {

using Byte = std::uint8_t;

constexpr std::size_t page = 4096, hugePage = 2 << 20, mostWordsPerLaunch = 6000, sliceBytes = 30'004;

void require(adsmError_t error) {
  if (error != adsmSuccess) throw std::runtime_error(adsmGetErrorString(error));
}

void require(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

void requireEqual(const Byte* actual, const Byte* expected, std::size_t offset, std::size_t bytes) {
  if (std::memcmp(actual, expected, bytes) == 0) return;
  const auto [got, wanted] = std::mismatch(actual, actual + bytes, expected);
  throw std::runtime_error("wrong byte at offset " + std::to_string(offset + (got - actual)) + ": " +
                           std::to_string(*got) + " instead of " + std::to_string(*wanted));
}

struct Kernel {
  enum class Form : std::uint8_t { oncePerThread, gridStride, throughMemory };
  const char* name;
  Form form;
  const void* code;
  void (*model)(const Operands&, int);
  bool isLocal;  // neighbouring threads use neighbouring words
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define KERNEL(form, Body)                                                                        \
  Kernel {                                                                                        \
    #form "<" #Body ">", Kernel::Form::form, reinterpret_cast<const void*>(form<Body>), Body::at, \
        Body::isLocal                                                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)
const std::array kernels{
    KERNEL(oncePerThread, Fill),      KERNEL(oncePerThread, Map),     KERNEL(oncePerThread, Update),
    KERNEL(oncePerThread, Reverse),   KERNEL(oncePerThread, Stencil), KERNEL(oncePerThread, Column),
    KERNEL(oncePerThread, Transpose), KERNEL(oncePerThread, OneByte), KERNEL(oncePerThread, WhereOdd),
    KERNEL(oncePerThread, Gather),    KERNEL(oncePerThread, Scatter), KERNEL(oncePerThread, Histogram),
    KERNEL(gridStride, Update),       KERNEL(throughMemory, Update)};

struct Array {
  Byte* data = nullptr;
  std::vector<Byte> model;
  int stream = 0;               // of its latest queued work
  bool usedByCallback = false;  // which may not have run yet
};

struct Span {
  Array* array;
  std::size_t offset, bytes;

  Byte* data() const { return array->data + offset; }
  Byte* model() const { return array->model.data() + offset; }
};

// One thread of a program. It keeps CUDA's rules: work in two streams is ordered by an event, and the CPU
// waits for a callback. It never waits for a kernel, which is adsm's job.
class Actor {
 public:
  Actor(const RandomProgram& program, int index, Byte* slice)
      : program_(program), random_(program.seed * 1000 + index) {
    arrays_[0] = {slice, std::vector<Byte>(sliceBytes)};
  }

  std::string run() {
    try {
      begin();
      for (int step = 0; step < program_.steps; ++step) act();
      end();
      return {};
    } catch (const std::exception& error) {
      adsmSync();  // callbacks point to this actor
      return error.what() + (", after:\n" + log_.str());
    }
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  Array& anyArray() { return arrays_[below(arrays_.size())]; }

  std::vector<Byte> noise(std::size_t count) {
    std::vector<Byte> bytes(count);
    std::uint32_t state = random_();
    for (Byte& byte : bytes) byte = (state = state * 1664525 + 1013904223) >> 24;
    return bytes;
  }

  // Mostly near a few borders, so that steps meet each other there.
  Span spanOf(Array& array, std::size_t bytes, std::size_t unit) {
    const std::size_t size = array.model.size();
    const std::array borders{std::size_t{0}, size, 3 * page, hugePage, size / 2, below(size)};
    const std::size_t border = borders[below(borders.size())];
    const std::size_t offset = std::min(border - std::min(border, below(bytes + 1)), size - bytes);
    log_ << " array " << &array - arrays_.data() << "+" << offset / unit * unit;
    return {&array, offset / unit * unit, bytes};
  }

  Span anySpan() {
    Array& array = anyArray();
    const std::array limits{std::size_t{8}, page, 10 * page, 10 * page, array.model.size()};
    const std::size_t bytes = 1 + below(std::min(limits[below(limits.size())], array.model.size()));
    log_ << " " << bytes << " bytes of";
    return spanOf(array, bytes, 1);
  }

  std::pair<Span, Span> twoSpans(std::size_t mostBytes, std::size_t unit) {
    const std::size_t first = below(arrays_.size());
    Array &to = arrays_[first], &from = arrays_[(first + 1 + below(arrays_.size() - 1)) % arrays_.size()];
    const std::size_t bytes =
        unit * (1 + below(std::min({mostBytes, to.model.size(), from.model.size()}) / unit));
    log_ << " " << bytes << " bytes to, from";
    return {spanOf(to, bytes, unit), spanOf(from, bytes, unit)};
  }

  void takeOnHost(Array& array) {
    if (std::exchange(array.usedByCallback, false)) require(adsmStreamSync(streams_[array.stream]));
  }

  adsmStream_t takeInStream(std::initializer_list<Array*> arrays) {
    const int stream = below(streams_.size());
    log_ << " in stream " << stream;
    for (Array* array : arrays) {
      if (array->stream == stream) continue;
      require(adsmEventRecord(event_, streams_[std::exchange(array->stream, stream)]));
      require(adsmStreamWaitEvent(streams_[stream], event_));
    }
    return streams_[stream];
  }

  void allocate(Array& array) {
    const std::array limits{std::size_t{200}, 4 * page, 40 * page, 40 * page, 2 * hugePage + 9 * page};
    const std::size_t limit = program_.large ? 10 * hugePage + page : limits[below(limits.size())];
    const std::size_t bytes = below(4) == 0 ? limit : limit / 2 + below(limit / 2);
    const std::size_t way = below(3);
    log_ << " array " << &array - arrays_.data() << " of " << bytes << " bytes, way " << way;
    void* data = nullptr;
    if (way == 0) require(adsmAlloc(&data, bytes));
    if (way == 1) data = adsmCalloc(bytes, 1);
    if (way == 2) require(cudaMallocManaged(&data, bytes));
    array = {static_cast<Byte*>(data), std::vector<Byte>(bytes)};
  }

  void reallocate() {
    Array& array = arrays_[1 + below(arrays_.size() - 1)];
    takeOnHost(array);
    require(adsmFree(array.data));
    allocate(array);
  }

  void write() {
    const Span span = anySpan();
    takeOnHost(*span.array);
    const std::vector<Byte> bytes = noise(span.bytes);
    std::memcpy(span.data(), bytes.data(), span.bytes);
    std::memcpy(span.model(), bytes.data(), span.bytes);
  }

  void read() {
    const Span span = anySpan();
    takeOnHost(*span.array);
    requireEqual(span.data(), span.model(), span.offset, span.bytes);
  }

  void launch() {
    const Kernel& kernel = kernels[below(kernels.size() - (program_.storesPointers ? 0 : 1))];
    const std::size_t mostWords = !program_.large || !kernel.isLocal ? mostWordsPerLaunch : 5 * hugePage / 2;
    log_ << " " << kernel.name;
    const auto [to, from] = twoSpans(mostWords * sizeof(Word), sizeof(Word));
    Operands on{reinterpret_cast<Word*>(to.model()), reinterpret_cast<Word*>(from.model()),
                static_cast<int>(to.bytes / sizeof(Word)), static_cast<int>(1 + below(70)),
                static_cast<Word>(random_())};
    const adsmDim3 block{static_cast<unsigned>(17 + below(100)), 1, 1};
    adsmDim3 grid{static_cast<unsigned>(on.count / block.x + 1 + below(2)), 1, 1};
    if (kernel.form == Kernel::Form::gridStride) grid.x = 1 + below(grid.x);
    if (kernel.form == Kernel::Form::oncePerThread && below(2) == 0) grid = {grid.x / 5 + 1, 5, 1};
    log_ << ", width " << on.width << ", <<<" << grid.x << "x" << grid.y << ", " << block.x << ">>>";
    adsmStream_t stream = takeInStream({to.array, from.array, &operands_});

    // Now and then the same launch again, as iterative programs do.
    const int repeats = below(6) == 0 ? 3 : 1;
    for (int i = 0; i < repeats * on.count; ++i) kernel.model(on, i % on.count);
    on.to = reinterpret_cast<Word*>(to.data());
    on.from = reinterpret_cast<Word*>(from.data());
    auto* place = reinterpret_cast<Operands*>(operands_.data);
    void* argument = &on;
    if (kernel.form == Kernel::Form::throughMemory) {
      argument = static_cast<void*>(&place);
      if (below(2) == 0) {
        *place = on;
      } else {
        store<<<1, 1, 0, stream>>>(place, on);
      }
    }
    for (int i = 0; i < repeats; ++i) require(adsmLaunch(kernel.code, grid, block, &argument, 0, stream));
  }

  void copy() {
    const auto [to, from] = twoSpans(below(4) == 0 ? SIZE_MAX : 10 * page, 1);
    adsmStream_t stream = takeInStream({to.array, from.array});
    require(cudaMemcpyAsync(to.data(), from.data(), to.bytes, cudaMemcpyDefault, stream));
    std::memcpy(to.model(), from.model(), to.bytes);
  }

  void fill() {
    const Span span = anySpan();
    const int value = below(2) * below(256);
    require(cudaMemsetAsync(span.data(), value, span.bytes, takeInStream({span.array})));
    std::memset(span.model(), value, span.bytes);
  }

  // Reads the span into pinned or pageable memory, and then writes it from there.
  void exchange() {
    const Span span = anySpan();
    adsmStream_t stream = takeInStream({span.array});
    const bool pinned = below(2) == 0;
    std::vector<Byte> pageable(span.bytes);
    Byte* buffer = pageable.data();
    if (pinned) require(cudaMallocHost(&buffer, span.bytes));
    require(cudaMemcpyAsync(buffer, span.data(), span.bytes, cudaMemcpyDefault, stream));
    require(adsmStreamSync(stream));
    requireEqual(buffer, span.model(), span.offset, span.bytes);
    for (std::size_t i = 0; i < span.bytes; ++i) buffer[i] = span.model()[i] += 1 + i % 3;
    require(cudaMemcpyAsync(span.data(), buffer, span.bytes, cudaMemcpyDefault, stream));
    if (pinned) require(cudaFreeHost(buffer));
  }

  // The callback checks the span and then writes it.
  void callBack() {
    const Span span = anySpan();
    const std::vector<Byte> expected(span.model(), span.model() + span.bytes), next = noise(span.bytes);
    std::memcpy(span.model(), next.data(), span.bytes);
    adsmStream_t stream = takeInStream({span.array});
    span.array->usedByCallback = true;
    using Task = std::function<void()>;
    auto* task = new Task([this, expected, next, data = span.data()] {
      if (std::memcmp(data, expected.data(), expected.size()) != 0) callbackSawWrongByte_ = true;
      std::memcpy(data, next.data(), next.size());
    });
    require(adsmLaunchHostFunc(
        stream, [](void* user) { (*std::unique_ptr<Task>(static_cast<Task*>(user)))(); }, task));
  }

  void prefetch() {
    const Span span = anySpan();
    const cudaMemLocation place{below(2) == 0 ? cudaMemLocationTypeDevice : cudaMemLocationTypeHost, 0};
    require(cudaMemPrefetchAsync(span.data(), span.bytes, place, 0, streams_[below(streams_.size())]));
  }

  void wait() {
    adsmStream_t stream = streams_[below(streams_.size())];
    const std::size_t way = below(3);
    if (way == 0) require(adsmSync());
    if (way == 1) require(adsmStreamSync(stream));
    if (way != 2) return;
    require(adsmEventRecord(event_, stream));
    require(adsmEventSync(event_));
  }

  void act() {
    struct Step {
      const char* name;
      void (Actor::*take)();
      std::size_t percent;
    };
    static constexpr Step steps[] = {{"launch", &Actor::launch, 36},    {"write", &Actor::write, 17},
                                     {"read", &Actor::read, 19},        {"reallocate", &Actor::reallocate, 5},
                                     {"copy", &Actor::copy, 4},         {"fill", &Actor::fill, 3},
                                     {"exchange", &Actor::exchange, 4}, {"call back", &Actor::callBack, 5},
                                     {"wait", &Actor::wait, 5},         {"prefetch", &Actor::prefetch, 2}};
    const Step* step = steps;
    for (std::size_t draw = below(100); draw >= step->percent; ++step) draw -= step->percent;
    log_ << "\n  " << step->name;
    (this->*step->take)();
  }

  void begin() {
    require(adsmStreamCreate(&streams_[1]));
    require(cudaStreamCreateWithFlags(&streams_[2], cudaStreamNonBlocking));
    require(adsmEventCreate(&event_));
    operands_.data = static_cast<Byte*>(adsmMalloc(sizeof(Operands)));
    for (std::size_t index = 1; index < arrays_.size(); ++index) allocate(arrays_[index]);
  }

  void end() {
    for (Array& array : arrays_) {
      log_ << "\n  read array " << &array - arrays_.data();
      takeOnHost(array);
      requireEqual(array.data, array.model.data(), 0, array.model.size());
      if (&array != arrays_.data()) require(adsmFree(array.data));
    }
    require(adsmFree(operands_.data));
    require(adsmSync());
    if (callbackSawWrongByte_) throw std::runtime_error("wrong byte in a callback");
    require(adsmEventDestroy(event_));
    require(adsmStreamDestroy(streams_[1]));
    require(adsmStreamDestroy(streams_[2]));
  }

  const RandomProgram& program_;
  std::mt19937_64 random_;
  std::array<Array, 5> arrays_;
  Array operands_;
  std::array<adsmStream_t, 3> streams_{};
  adsmEvent_t event_ = nullptr;
  std::atomic<bool> callbackSawWrongByte_ = false;
  std::ostringstream log_;
};

}  // namespace

std::string run(const RandomProgram& program) {
  void* slices = nullptr;
  require(adsmAlloc(&slices, program.threads * sliceBytes));
  std::vector<std::future<std::string>> threads(program.threads);
  for (int index = 0; index < program.threads; ++index) {
    threads[index] = std::async(std::launch::async, [&program, index, slices] {
      return Actor(program, index, static_cast<Byte*>(slices) + index * sliceBytes).run();
    });
  }
  std::string failures;
  for (std::future<std::string>& thread : threads) failures += thread.get();
  require(adsmFree(slices));
  return failures;
}

}  // namespace adsm::test
