#include "apps/check-protocol/interpreter.hpp"

#include <adsm/adsm.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <future>
#include <memory>
#include <stdexcept>
#include <utility>

#include "apps/check-protocol/kernels.hpp"

namespace adsm::check {
namespace {

using Byte = std::uint8_t;

void require(adsmError_t error) {
  if (error != adsmSuccess) throw std::runtime_error(adsmGetErrorString(error));
}

void require(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

void* allocated(void* memory) {
  if (memory == nullptr) require(adsmErrorOutOfMemory);
  return memory;
}

// Empty if there is none.
std::string difference(const Byte* actual, const Byte* expected, const Step& step) {
  if (std::memcmp(actual, expected, step.bytes) == 0) return {};
  const auto [got, wanted] = std::mismatch(actual, actual + step.bytes, expected);
  return std::string("wrong byte in ") + static_cast<char>('A' + step.array) + " at " +
         std::to_string(step.at + (got - actual)) + ": " + std::to_string(*got) + " instead of " +
         std::to_string(*wanted);
}

void requireEqual(const Byte* actual, const Byte* expected, const Step& step) {
  if (const std::string found = difference(actual, expected, step); !found.empty())
    throw std::runtime_error(found);
}

std::vector<Byte> noise(const Step& step) {
  std::vector<Byte> bytes(step.bytes);
  auto state = static_cast<std::uint32_t>(step.seed);
  for (Byte& byte : bytes) byte = (state = state * 1664525 + 1013904223) >> 24;
  return bytes;
}

struct Array {
  Byte* data = nullptr;
  std::vector<Byte> model;
  bool isSlice = false;
  std::uint64_t stream = 0;     // of its latest queued work
  bool usedByCallback = false;  // which may not have run yet
};

// One thread of a program. It keeps CUDA's rules: work in two streams is ordered by an event, and the CPU
// waits for a callback. It never waits for a kernel, which is adsm's job.
class Actor {
 public:
  explicit Actor(Byte* slice) : slice_(slice) {}

  std::string run(const Thread& steps, void (*afterStep)()) {
    std::size_t done = 0;
    try {
      require(adsmStreamCreate(&streams_[1]));
      require(cudaStreamCreateWithFlags(&streams_[2], cudaStreamNonBlocking));
      require(adsmEventCreate(&event_));
      for (; done < steps.size(); ++done) {
        take(steps[done]);
        afterStep();
      }
      end();
      return {};
    } catch (const std::exception& error) {
      adsmSync();  // callbacks point to this actor
      return error.what() + (done < steps.size() ? ", in step " + std::to_string(done + 1) : "");
    }
  }

 private:
  Byte* dataOf(const Step& step) { return arrays_[step.array].data + step.at; }
  Byte* modelOf(const Step& step) { return arrays_[step.array].model.data() + step.at; }

  void takeOnHost(Array& array) {
    if (std::exchange(array.usedByCallback, false)) require(adsmStreamSync(streams_[array.stream]));
  }

  adsmStream_t takeInStream(const Step& step, Array& array) {
    if (array.stream != step.stream) {
      require(adsmEventRecord(event_, streams_[std::exchange(array.stream, step.stream)]));
      require(adsmStreamWaitEvent(streams_[step.stream], event_));
    }
    return streams_[step.stream];
  }

  void release(Array& array) {
    takeOnHost(array);
    if (!array.isSlice) require(adsmFree(array.data));
    array = {};
  }

  void allocate(const Step& step) {
    release(arrays_[step.array]);
    void* data = slice_;
    if (step.way == byAlloc) require(adsmAlloc(&data, step.bytes));
    if (step.way == byCalloc) data = allocated(adsmCalloc(step.bytes, 1));
    if (step.way == byMallocManaged) require(cudaMallocManaged(&data, step.bytes, cudaMemAttachGlobal));
    arrays_[step.array] = {static_cast<Byte*>(data), std::vector<Byte>(step.bytes), step.way == asSlice};
  }

  void write(const Step& step) {
    takeOnHost(arrays_[step.array]);
    const std::vector<Byte> bytes = noise(step);
    std::memcpy(dataOf(step), bytes.data(), step.bytes);
    std::memcpy(modelOf(step), bytes.data(), step.bytes);
  }

  void read(const Step& step) {
    takeOnHost(arrays_[step.array]);
    requireEqual(dataOf(step), modelOf(step), step);
  }

  void launch(const Step& step) {
    const Kernel& kernel = kernels()[step.kernel];
    const KernelCode& code = codeOf(step.kernel);
    adsmStream_t stream = takeInStream(step, arrays_[step.array]);
    Operands model{reinterpret_cast<Word*>(modelOf(step)), nullptr,
                   static_cast<int>(step.bytes / sizeof(Word)), static_cast<int>(step.width),
                   static_cast<Word>(step.seed)};
    Operands on = model;
    on.to = reinterpret_cast<Word*>(dataOf(step));
    if (kernel.readsFrom) {
      Array& from = arrays_[step.from];
      takeInStream(step, from);
      model.from = reinterpret_cast<Word*>(from.model.data() + step.fromAt);
      on.from = reinterpret_cast<Word*>(from.data + step.fromAt);
    }

    std::array<void*, 2> arguments{&on, &on};
    if (kernel.form == Kernel::Form::throughMemory) {
      if (operands_.data == nullptr) operands_.data = static_cast<Byte*>(allocated(adsmMalloc(sizeof on)));
      takeInStream(step, operands_);
      arguments[0] = static_cast<void*>(&operands_.data);
      if (step.way == 0) std::memcpy(operands_.data, &on, sizeof on);
      if (step.way == 1)
        require(adsmLaunch(storingKernel(), {1, 1, 1}, {1, 1, 1}, arguments.data(), 0, stream));
    }
    const adsmDim3 grid{static_cast<unsigned>(step.columns), static_cast<unsigned>(step.rows), 1},
        block{static_cast<unsigned>(step.threads), 1, 1};
    for (std::uint64_t time = 0; time < step.times; ++time) {
      for (int index = 0; index < model.count; ++index) code.model(model, index);
    }
    for (std::uint64_t time = 0; time < step.times; ++time)
      require(adsmLaunch(code.onDevice, grid, block, arguments.data(), 0, stream));
  }

  void copy(const Step& step) {
    Array& from = arrays_[step.from];
    takeInStream(step, from);
    require(cudaMemcpyAsync(dataOf(step), from.data + step.fromAt, step.bytes, cudaMemcpyDefault,
                            takeInStream(step, arrays_[step.array])));
    std::memcpy(modelOf(step), from.model.data() + step.fromAt, step.bytes);
  }

  void fill(const Step& step) {
    const int value = static_cast<int>(step.seed);
    require(cudaMemsetAsync(dataOf(step), value, step.bytes, takeInStream(step, arrays_[step.array])));
    std::memset(modelOf(step), value, step.bytes);
  }

  // Reads the span into pinned or pageable memory, and then writes it from there.
  void exchange(const Step& step) {
    adsmStream_t stream = takeInStream(step, arrays_[step.array]);
    std::vector<Byte> pageable(step.bytes);
    void* memory = pageable.data();
    if (step.way == 1) require(cudaMallocHost(&memory, step.bytes));
    Byte *buffer = static_cast<Byte*>(memory), *model = modelOf(step);
    require(cudaMemcpyAsync(buffer, dataOf(step), step.bytes, cudaMemcpyDefault, stream));
    require(adsmStreamSync(stream));
    requireEqual(buffer, model, step);
    for (std::size_t index = 0; index < step.bytes; ++index) buffer[index] = model[index] += 1 + index % 3;
    require(cudaMemcpyAsync(dataOf(step), buffer, step.bytes, cudaMemcpyDefault, stream));
    if (step.way == 1) require(cudaFreeHost(buffer));
  }

  // The callback checks the span and then writes it.
  void callBack(const Step& step) {
    const std::vector<Byte> expected(modelOf(step), modelOf(step) + step.bytes), next = noise(step);
    std::memcpy(modelOf(step), next.data(), step.bytes);
    adsmStream_t stream = takeInStream(step, arrays_[step.array]);
    arrays_[step.array].usedByCallback = true;
    using Task = std::function<void()>;
    auto* task = new Task([this, step, expected, next, data = dataOf(step)] {
      const std::string found = difference(data, expected.data(), step);
      std::memcpy(data, next.data(), next.size());
      const std::lock_guard lock(mutex_);
      if (seenByCallback_.empty()) seenByCallback_ = found;
    });
    require(adsmLaunchHostFunc(
        stream, [](void* user) { (*std::unique_ptr<Task>(static_cast<Task*>(user)))(); }, task));
  }

  void prefetch(const Step& step) {
    const cudaMemLocation place{step.way == 1 ? cudaMemLocationTypeDevice : cudaMemLocationTypeHost, 0};
    require(cudaMemPrefetchAsync(dataOf(step), step.bytes, place, 0, streams_[step.stream]));
  }

  void wait(const Step& step) {
    if (step.way == forAll) require(adsmSync());
    if (step.way == forStream) require(adsmStreamSync(streams_[step.stream]));
    if (step.way != forEvent) return;
    require(adsmEventRecord(event_, streams_[step.stream]));
    require(adsmEventSync(event_));
  }

  void take(const Step& step) {
    switch (step.action) {
      case Action::allocate: return allocate(step);
      case Action::free: return release(arrays_[step.array]);
      case Action::write: return write(step);
      case Action::read: return read(step);
      case Action::launch: return launch(step);
      case Action::copy: return copy(step);
      case Action::fill: return fill(step);
      case Action::exchange: return exchange(step);
      case Action::callback: return callBack(step);
      case Action::prefetch: return prefetch(step);
      case Action::wait: return wait(step);
    }
  }

  void end() {
    for (Array& array : arrays_) release(array);
    release(operands_);
    require(adsmSync());
    if (const std::lock_guard lock(mutex_); !seenByCallback_.empty())
      throw std::runtime_error(seenByCallback_ + ", in a callback");
    require(adsmEventDestroy(event_));
    require(adsmStreamDestroy(streams_[1]));
    require(adsmStreamDestroy(streams_[2]));
  }

  Byte* slice_;
  std::array<Array, arraysPerThread> arrays_;
  Array operands_;
  std::array<adsmStream_t, streamsPerThread> streams_{};
  adsmEvent_t event_ = nullptr;
  std::mutex mutex_;  // guards what follows
  std::string seenByCallback_;
};

}  // namespace

std::string interpret(const Program& program, void (*afterStep)()) {
  const std::size_t count = program.threads.size();
  const bool hasSlices = std::ranges::any_of(program.threads, [](const Thread& steps) {
    return std::ranges::any_of(
        steps, [](const Step& step) { return step.action == Action::allocate && step.way == asSlice; });
  });
  void* slices = nullptr;
  if (hasSlices) require(adsmAlloc(&slices, count * sliceBytes));
  std::vector<std::future<std::string>> threads(count);
  for (std::size_t index = 0; index < count; ++index) {
    Byte* slice = hasSlices ? static_cast<Byte*>(slices) + index * sliceBytes : nullptr;
    threads[index] = std::async(std::launch::async, [&steps = program.threads[index], slice, afterStep] {
      return Actor(slice).run(steps, afterStep);
    });
  }
  std::string failures;
  for (std::size_t index = 0; index < count; ++index) {
    const std::string failure = threads[index].get();
    if (!failure.empty())
      failures += failure + (count > 1 ? " of thread " + std::to_string(index + 1) : "") + "\n";
  }
  if (failures.empty()) require(adsmFree(slices));
  return failures;
}

}  // namespace adsm::check
