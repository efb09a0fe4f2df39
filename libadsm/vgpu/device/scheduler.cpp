#include "libadsm/vgpu/device/scheduler.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "libadsm/vgpu/device/adversary.hpp"
#include "os/process.hpp"

namespace adsm::vgpu::device {
namespace {

// The CPU may wait for work through mapped memory, where the driver cannot see it.
constexpr std::chrono::milliseconds longestHold(500);
constexpr std::chrono::milliseconds longestExclusiveRun(50);

bool pending(const OperationRef& operation) {
  return operation && !operation->done;
}

void addIfPending(std::vector<OperationRef>& operations, const OperationRef& operation) {
  if (pending(operation)) operations.push_back(operation);
}

bool allDone(const std::vector<OperationRef>& operations) {
  return std::ranges::none_of(operations, pending);
}

// A stream's own work, and for the legacy stream that of every blocking one.
std::vector<OperationRef> ahead(const Stream& stream) {
  std::vector<OperationRef> operations;
  addIfPending(operations, stream.last);
  if (stream.kind != Stream::Kind::legacy) return operations;
  for (const StreamRef& other : stream.context->busyStreams) {
    if (other->kind == Stream::Kind::blocking) addIfPending(operations, other->last);
  }
  return operations;
}

void listAsBusy(const StreamRef& stream) {
  if (stream->listed) return;
  std::erase_if(stream->context->busyStreams, [](const StreamRef& other) {
    other->listed = pending(other->last);
    return !other->listed;
  });
  stream->context->busyStreams.push_back(stream);
  stream->listed = true;
}

}  // namespace

Scheduler::Scheduler(std::optional<std::uint64_t> checkingSeed) {
  const Lock lock(mutex_);
  if (checkingSeed) adversary_ = std::make_unique<Adversary>(*checkingSeed);
  startWorker();
  if (checkingSeed) os::startServiceThread("adsm-vgpu-watch", [this] { watch(); });
}

Scheduler::~Scheduler() = default;

OperationRef Scheduler::submit(const StreamRef& stream, std::function<void()> work, Cost cost) {
  Lock lock(mutex_);
  OperationRef operation = append(stream, std::move(work), nullptr);
  if (adversary_ || operation->unmet != 0) return operation;
  if (cost == Cost::brief) {
    run(lock, operation);
  } else {
    ready_.push_back(operation);
  }
  dispatch(0);
  return operation;
}

OperationRef Scheduler::mark(const StreamRef& stream, const OperationRef& after) {
  const Lock lock(mutex_);
  OperationRef operation = append(stream, nullptr, after);
  if (!adversary_ && operation->unmet == 0) finish(operation);
  return operation;
}

std::vector<OperationRef> Scheduler::outstanding(const Stream& stream) {
  const Lock lock(mutex_);
  return ahead(stream);
}

std::vector<OperationRef> Scheduler::outstanding(Context& context) {
  const Lock lock(mutex_);
  std::vector<OperationRef> operations;
  for (const StreamRef& stream : context.busyStreams) addIfPending(operations, stream->last);
  return operations;
}

void Scheduler::wait(const std::vector<OperationRef>& operations, std::optional<Clock::duration> patience) {
  if (allDone(operations)) return;
  Lock lock(mutex_);
  for (const OperationRef& operation : operations) operation->awaited = true;
  if (adversary_) {
    adversary_->demand(operations);
    dispatch(0);
  }
  const auto areDone = [&] { return allDone(operations); };
  if (patience) {
    workDone_.wait_for(lock, *patience, areDone);
  } else {
    workDone_.wait(lock, areDone);
  }
}

bool Scheduler::poll(const std::vector<OperationRef>& operations) {
  if (!adversary_ || allDone(operations)) return allDone(operations);
  Lock lock(mutex_);
  for (const OperationRef& operation : operations) {
    if (!adversary_->yieldsToPoll(*operation)) continue;
    operation->awaited = true;
    adversary_->demand({operation});
    dispatch(0);
    // Waiting a little makes the answer depend on the seed and not on the machine's load.
    workDone_.wait_for(lock, longestExclusiveRun, [&] { return operation->done.load(); });
  }
  return allDone(operations);
}

OperationRef Scheduler::append(const StreamRef& stream, std::function<void()> work,
                               const OperationRef& after) {
  auto operation = std::make_shared<Operation>();
  operation->context = stream->context;
  operation->work = std::move(work);
  operation->sequence = sequence_++;
  operation->prerequisites = ahead(*stream);
  if (stream->kind == Stream::Kind::blocking) {
    addIfPending(operation->prerequisites, stream->context->legacyStream->last);
  }
  addIfPending(operation->prerequisites, after);
  operation->unmet = operation->prerequisites.size();
  for (const OperationRef& before : operation->prerequisites) before->dependents.push_back(operation);
  stream->last = operation;
  listAsBusy(stream);
  ++unfinished_;
  if (adversary_) {
    operation->submitted = Clock::now();
    adversary_->hold(operation);
    if (unfinished_ == 1) workHeld_.notify_one();
  }
  return operation;
}

void Scheduler::run(Lock& lock, const OperationRef& operation) {
  std::function<void()> work = std::exchange(operation->work, nullptr);
  lock.unlock();
  try {
    if (!operation->context->failed()) work();
  } catch (const Failure& failure) {
    operation->context->fail(failure);
  } catch (const std::exception& error) {
    operation->context->fail(Failure(CUDA_ERROR_LAUNCH_FAILED, error.what()));
  }
  work = nullptr;  // it lets go of its memory before anyone can see that it is done
  lock.lock();
  finish(operation);
}

void Scheduler::finish(OperationRef operation) {
  if (exclusive_ == operation.get()) exclusive_ = nullptr;
  std::vector<OperationRef> reached;
  for (;;) {
    operation->prerequisites.clear();
    operation->finished = Clock::now();
    operation->done = true;
    --unfinished_;
    if (operation->awaited) workDone_.notify_all();
    for (OperationRef& dependent : std::exchange(operation->dependents, {})) {
      if (--dependent->unmet != 0 || adversary_) continue;
      if (dependent->work) {
        ready_.push_back(std::move(dependent));
      } else {
        reached.push_back(std::move(dependent));
      }
    }
    if (reached.empty()) return;
    operation = std::move(reached.back());
    reached.pop_back();
  }
}

// Sees that a thread is on its way to each operation that may start.
void Scheduler::dispatch(std::size_t takenByCaller) {
  while (adversary_ && exclusive_ == nullptr) {
    OperationRef next = adversary_->takeNext();
    if (!next) break;
    if (next->work) {
      exclusive_ = next.get();
      exclusiveSince_ = Clock::now();
      ready_.push_back(std::move(next));
    } else {
      finish(std::move(next));
    }
  }
  for (std::size_t count = takenByCaller; count < ready_.size(); ++count) workReady_.notify_one();
  try {
    while (freeWorkers_ < ready_.size()) startWorker();
  } catch (const std::system_error&) {
    return;  // at the limit on threads, those that exist take turns
  }
}

void Scheduler::startWorker() {
  os::startServiceThread("adsm-vgpu", [this] { work(); });
  ++freeWorkers_;
}

void Scheduler::work() {
  Lock lock(mutex_);
  for (;;) {
    workReady_.wait(lock, [&] { return !ready_.empty(); });
    const OperationRef operation = std::move(ready_.front());
    ready_.pop_front();
    --freeWorkers_;
    run(lock, operation);
    ++freeWorkers_;
    dispatch(1);
  }
}

void Scheduler::watch() {
  Lock lock(mutex_);
  for (;;) {
    workHeld_.wait(lock, [&] { return unfinished_ != 0; });
    workHeld_.wait_for(lock, longestExclusiveRun / 2, [] { return false; });
    const Clock::time_point now = Clock::now();
    if (now - exclusiveSince_ > longestExclusiveRun) exclusive_ = nullptr;
    adversary_->demandOlderThan(now - longestHold);
    dispatch(0);
  }
}

}  // namespace adsm::vgpu::device
