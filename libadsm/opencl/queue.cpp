#include "libadsm/opencl/queue.hpp"

#include <algorithm>
#include <chrono>

#include "libadsm/runtime/runtime.hpp"
#include "os/process.hpp"

namespace adsm::opencl {
namespace {

using namespace std::chrono_literals;

// Less than this is copied sooner than another thread wakes.
constexpr std::size_t worthDeferring = 1 << 20;

// A program that launches faster than the runtime takes launches goes on while another thread issues them.
constexpr cl_ulong burstGapNanoseconds = 1000;
constexpr unsigned launchesBeforeBurst = 3;

constexpr std::size_t sparesKept = 2048, mostDeferred = 1 << 17;

thread_local bool isBackground = false;

// Each job starts at once, as it may wait for a later one. Threads stay a while for the next.
class Background {
 public:
  void start(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    if (idle_ <= jobs_.size()) {
      os::startServiceThread("adsm-opencl", [this] { work(); });
      ++idle_;
    }
    jobs_.push_back(std::move(job));
    posted_.notify_one();
  }

 private:
  void work() {
    isBackground = true;
    std::unique_lock lock(mutex_);
    while (posted_.wait_for(lock, 1s, [&] { return !jobs_.empty(); })) {
      std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      --idle_;
      lock.unlock();
      std::exchange(job, nullptr)();
      lock.lock();
      ++idle_;
    }
    --idle_;
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::function<void()>> jobs_;
  std::size_t idle_ = 0;
};

bool allIssued(const Events& events) {
  return std::ranges::all_of(events, [](const auto& event) { return event->isIssued(); });
}

bool anyFailed(const Events& events) {
  return std::ranges::any_of(events, [](const auto& event) { return event->hasFailed(); });
}

}  // namespace

Queue::Queue(std::shared_ptr<Context> context, cl_command_queue_properties properties,
             std::vector<cl_queue_properties> list)
    : context(std::move(context)), properties(properties), propertyList(std::move(list)) {
  if (isProfiled()) startDeviceClock();
  stream_ = runtime::createStream(CU_STREAM_NON_BLOCKING, 0);
}

Queue::~Queue() {
  call([&] { runtime::destroyStream(stream_); });
}

Queue::Turn::~Turn() {
  const ScheduleLock lock(schedule().mutex);
  queue.issuing_ = 0;
  schedule().changed.notify_all();
}

Queue::Command Queue::prepare(const Request& request) {
  require((request.waitCount == 0) == (request.waitList == nullptr), CL_INVALID_EVENT_WAIT_LIST);
  const bool inOrder = isInOrder();
  const bool isBarrier = request.type == CL_COMMAND_BARRIER;
  Command command;
  command.followsAll =
      inOrder || (request.waitCount == 0 && (isBarrier || request.type == CL_COMMAND_MARKER));
  command.precedesAll = inOrder || isBarrier;
  for (cl_event handle : std::span(request.waitList, request.waitCount)) {
    command.waits.push_back(Event::get(handle, CL_INVALID_EVENT_WAIT_LIST));
    require(command.waits.back()->context == context, CL_INVALID_CONTEXT);
  }
  if (request.event != nullptr) command.event = std::make_shared<Event>(shared_from_this(), request.type);
  return command;
}

bool Queue::tryToBegin(const Command& command, const Request& request, ScheduleLock& lock) {
  if (!allIssued(command.waits) || anyFailed(command.waits)) return false;
  if (request.hostBytes && !request.blocks) {
    const auto isPending = [](const auto& event) { return event->poll() != CL_COMPLETE; };
    if (*request.hostBytes >= worthDeferring || std::ranges::any_of(command.waits, isPending) ||
        !runtime::streamIsDone(stream_)) {
      return false;
    }
  }
  lock.lock();
  if (issuing_ != 0 || (command.followsAll ? !deferred_.empty() : deferredBarriers_ != 0)) return false;
  const bool followsClosely =
      request.mayJoinBurst && isInOrder() && hostNanoseconds() - launchedAt_ < burstGapNanoseconds;
  burst_ = followsClosely ? burst_ + 1 : 0;
  if (burst_ >= launchesBeforeBurst) return false;
  issuing_ = ++commands_;
  lock.unlock();
  return true;
}

void Queue::run(const Command& command, const Function& work) {
  for (const auto& event : command.waits) event->precede(*this);
  if (command.event) command.event->begin();
  work(stream_);
  if (command.event) command.event->end();
}

StoredWork& Queue::defer(Command&& command, ScheduleLock& lock) {
  if (!lock) lock.lock();
  // What waits for nothing is sure to be taken, so a flood can be held back here.
  if (!isBackground)
    schedule().changed.wait(lock, [&] { return deferred_.size() < mostDeferred || unready_ != 0; });
  if (!hasIssuer_) immortal<Background>().start([self = shared_from_this()] { self->issueDeferred(); });
  hasIssuer_ = true;
  for (const auto& event : command.waits) {
    // The events of a queue in order are issued before its later commands.
    if (event->isIssued() || (event->queue.get() == this && isInOrder())) continue;
    event->announceWhenIssued();
    command.wasReady = false;
  }
  command.number = ++commands_;
  deferredBarriers_ += command.precedesAll ? 1 : 0;
  unready_ += command.wasReady ? 0 : 1;
  if (isStalled_ && !deferred_.front().precedesAll) schedule().changed.notify_all();
  if (spare_.empty()) spare_.emplace_back();
  deferred_.splice(deferred_.end(), spare_, spare_.begin());
  deferred_.back().Command::operator=(std::move(command));
  return deferred_.back().work;
}

void Queue::conclude(const Request& request, const std::shared_ptr<Event>& event) {
  if (request.blocks && event) {
    const cl_int status = event->wait();
    require(status == CL_COMPLETE, status);
  } else if (request.blocks) {
    runtime::synchronizeStream(stream_);
    flushPrinted();
  }
  if (request.event != nullptr) *request.event = Event::publish(event);
}

std::list<Queue::Deferred>::iterator Queue::findReady() {
  for (auto command = deferred_.begin(); issuing_ == 0 && command != deferred_.end(); ++command) {
    if ((!command->followsAll || command == deferred_.begin()) && allIssued(command->waits)) return command;
    if (command->precedesAll) break;
  }
  return deferred_.end();
}

void Queue::issueDeferred() {
  ScheduleLock lock(schedule().mutex);
  while (!deferred_.empty()) {
    const auto first = findReady();
    if (first == deferred_.end()) {
      isStalled_ = true;
      schedule().changed.wait(lock);
      isStalled_ = false;
      continue;
    }
    // In order, all that are ready go at once, so that the program's thread seldom meets this one at the
    // lock.
    std::list<Deferred> batch;
    if (isInOrder() && unready_ == 0) {
      batch.swap(deferred_);
      deferredBarriers_ = 0;
      if (batch.size() >= mostDeferred) schedule().changed.notify_all();
    } else {
      deferredBarriers_ -= first->precedesAll ? 1 : 0;
      unready_ -= first->wasReady ? 0 : 1;
      batch.splice(batch.end(), deferred_, first);
    }
    issuing_ = batch.front().number;
    lock.unlock();
    for (Deferred& command : batch) runDeferred(command);
    batch.resize(std::min(batch.size(), sparesKept));
    lock.lock();
    if (spare_.size() < sparesKept) spare_.splice(spare_.begin(), batch);
    issuing_ = 0;
    schedule().changed.notify_all();
  }
  hasIssuer_ = false;
}

void Queue::runDeferred(Deferred& command) {
  const bool isCancelled = anyFailed(command.waits);
  const cl_int code = isCancelled ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
                                  : call([&] { run(command, std::ref(command.work)); });
  if (code != CL_SUCCESS && command.event) command.event->fail(code);
  if (code != CL_SUCCESS && !command.event && !isCancelled) unseenFailure_ = code;
  command.work.clear();
  command.waits.clear();
  command.event.reset();
}

void Queue::finish() {
  ScheduleLock lock(schedule().mutex);
  schedule().changed.wait(lock, [this, last = commands_] {
    return (issuing_ == 0 || issuing_ > last) && (deferred_.empty() || deferred_.front().number > last);
  });
  const cl_int failure = unseenFailure_.exchange(CL_SUCCESS);
  launchedAt_ = 0;
  const std::uint64_t ticket = tickets_;
  const bool owesCallbacks = delivered_ < ticket;
  lock.unlock();
  runtime::synchronizeStream(stream_);
  flushPrinted();
  if (owesCallbacks) {
    lock.lock();
    awaitCallbacks(lock, ticket);
  }
  require(failure == CL_SUCCESS, failure);
}

std::uint64_t Queue::watch(std::shared_ptr<Event> event) {
  if (delivered_ == tickets_)
    immortal<Background>().start([self = shared_from_this()] { self->deliverCallbacks(); });
  watched_.push_back(std::move(event));
  return ++tickets_;
}

void Queue::deliverCallbacks() {
  ScheduleLock lock(schedule().mutex);
  while (delivered_ < tickets_) {
    std::shared_ptr<Event> event = std::move(watched_.front());
    watched_.pop_front();
    lock.unlock();
    std::exchange(event, nullptr)->deliverCallbacks();
    lock.lock();
    ++delivered_;
    schedule().changed.notify_all();
  }
}

// Programs count on a wait to cover the callbacks, though the specification does not promise it. But a
// callback may need a lock that the waiting thread holds, so this gives up in time.
void Queue::awaitCallbacks(ScheduleLock& lock, std::uint64_t ticket) {
  if (!isBackground && delivered_ < ticket)
    schedule().changed.wait_for(lock, 1s, [&] { return delivered_ >= ticket; });
}

}  // namespace adsm::opencl

using namespace adsm::opencl;

namespace {

cl_command_queue createQueue(cl_context handle, cl_device_id device, cl_command_queue_properties properties,
                             std::vector<cl_queue_properties> list) {
  auto context = Context::get(handle);
  requireDevice(device);
  require((properties & ~(queueProperties | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT)) == 0);
  require((properties & ~queueProperties) == 0, CL_INVALID_QUEUE_PROPERTIES);
  return Queue::publish(std::make_shared<Queue>(std::move(context), properties, std::move(list)));
}

cl_int enqueueNothing(cl_command_queue queue, const Request& request) {
  return call([&] { Queue::get(queue)->enqueue(request, [](CUstream) {}); });
}

}  // namespace

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int* status) {
  return make(status, [&] { return createQueue(context, device, properties, {}); });
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties* list, cl_int* status) {
  return make(status, [&] {
    if (list == nullptr) return createQueue(context, device, 0, {});
    std::optional<cl_command_queue_properties> properties;
    bool hasSize = false;
    const cl_queue_properties* entry = list;
    for (; entry[0] != 0; entry += 2) {
      require(entry[0] == CL_QUEUE_SIZE ? !std::exchange(hasSize, true)
                                        : entry[0] == CL_QUEUE_PROPERTIES && !properties);
      if (entry[0] == CL_QUEUE_PROPERTIES) properties = entry[1];
    }
    require(!hasSize || (properties.value_or(0) & CL_QUEUE_ON_DEVICE) != 0);
    return createQueue(context, device, properties.value_or(0), {list, entry + 1});
  });
}

cl_int clRetainCommandQueue(cl_command_queue queue) {
  return Queue::retain(queue);
}

cl_int clReleaseCommandQueue(cl_command_queue queue) {
  return Queue::release(queue);
}

cl_int clGetCommandQueueInfo(cl_command_queue handle, cl_command_queue_info name, size_t capacity,
                             void* value, size_t* size) {
  return call([&] {
    const auto queue = Queue::get(handle);
    const Answer answer{capacity, value, size};
    switch (name) {
      case CL_QUEUE_CONTEXT: return answer.as<cl_context>(queue->context->handle());
      case CL_QUEUE_DEVICE: return answer.as<cl_device_id>(theDevice());
      case CL_QUEUE_REFERENCE_COUNT: return answer.as<cl_uint>(queue->references());
      case CL_QUEUE_PROPERTIES: return answer.as<cl_command_queue_properties>(queue->properties);
      case CL_QUEUE_PROPERTIES_ARRAY: return answer.list<cl_queue_properties>(queue->propertyList);
      case CL_QUEUE_DEVICE_DEFAULT: return answer.as<cl_command_queue>(nullptr);
      case CL_QUEUE_SIZE: throw Failure{CL_INVALID_COMMAND_QUEUE};
      default: throw Failure{CL_INVALID_VALUE};
    }
  });
}

// Every command is issued as soon as it can be.
cl_int clFlush(cl_command_queue queue) {
  return call([&] { Queue::get(queue); });
}

cl_int clFinish(cl_command_queue queue) {
  return call([&] { Queue::get(queue)->finish(); });
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint waitCount, const cl_event* waitList,
                                   cl_event* event) {
  return enqueueNothing(queue, {CL_COMMAND_MARKER, waitCount, waitList, event});
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint waitCount, const cl_event* waitList,
                                    cl_event* event) {
  return enqueueNothing(queue, {CL_COMMAND_BARRIER, waitCount, waitList, event});
}

cl_int clEnqueueMarker(cl_command_queue queue, cl_event* event) {
  const cl_int code = clEnqueueMarkerWithWaitList(queue, 0, nullptr, event);
  return code == CL_SUCCESS && event == nullptr ? CL_INVALID_VALUE : code;
}

cl_int clEnqueueBarrier(cl_command_queue queue) {
  return clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr);
}

cl_int clEnqueueWaitForEvents(cl_command_queue queue, cl_uint count, const cl_event* events) {
  if (count == 0 || events == nullptr)
    return clFlush(queue) == CL_SUCCESS ? CL_INVALID_VALUE : CL_INVALID_COMMAND_QUEUE;
  const cl_int code = clEnqueueBarrierWithWaitList(queue, count, events, nullptr);
  return code == CL_INVALID_EVENT_WAIT_LIST ? CL_INVALID_EVENT : code;
}
