#include "libadsm/runtime/streams.hpp"

#include <fmt/format.h>

#include "libadsm/runtime/context.hpp"
#include "libadsm/runtime/foreign.hpp"
#include "os/process.hpp"

namespace adsm::runtime {
namespace {

thread_local bool runsHostFunctions = false;

bool isBlocking(const Stream& stream) {
  return (stream.info.flags & CU_STREAM_NON_BLOCKING) == 0;
}

void refuseInHostFunction() {
  if (runsHostFunctions) {
    throw Error(adsmErrorNotSupported, "a host function in a stream must not queue work or wait for it",
                CUDA_ERROR_NOT_PERMITTED);
  }
}

void waitForTasks(Session& session, Frontier& frontier) {
  if (frontier.tasksAreDone()) return;
  const trace::Span waiting(trace::Activity::wait, "waiting for a host function");
  session->hostTaskEnded.wait(session.lock(), [&] { return frontier.tasksAreDone(); });
}

void runHostTasks(Stream& stream) {
  runsHostFunctions = true;
  Session session(Session::Needs::memory, trace::Activity::none);
  while (!stream.tasks.empty()) {
    HostTask& task = *stream.tasks.front();
    std::optional<Error> failure;
    waitForTasks(session, task.after);
    try {
      session.wait(task.after.fences);
      session.machine().throwIfFailed();
    } catch (const Error& error) {
      failure = error;
    }
    session.lock().unlock();
    {
      const memory::PrivateAllocations asInTheProgram(false);
      const driver::clock::InProgram programsTime;
      std::exchange(task.function, nullptr)(failure ? &*failure : nullptr);
    }
    session.lock().lock();
    driver::clock::charge(adsmVirtualCalled);
    task.done = true;
    stream.tasks.pop_front();
    session->hostTaskEnded.notify_all();
  }
}

// Gives a thread's own default stream back when the thread ends.
struct PerThreadStream {
  Stream* stream = nullptr;

  ~PerThreadStream() {
    Context* context = startedContext();
    if (stream == nullptr || context == nullptr) return;
    const std::lock_guard lock(context->mutex);
    std::exchange(stream, nullptr)->live = false;
  }
};

}  // namespace

void Frontier::add(const Frontier& other) {
  fences.add(other.fences);
  for (const std::shared_ptr<HostTask>& task : other.tasks) {
    if (!task->done && std::find(tasks.begin(), tasks.end(), task) == tasks.end()) tasks.push_back(task);
  }
}

bool Frontier::tasksAreDone() {
  std::erase_if(tasks, [](const std::shared_ptr<HostTask>& task) { return task->done; });
  return tasks.empty();
}

transfer::Queue& Stream::queue(transfer::Device& device) {
  transfer::Queue*& own = queues[device.index()];
  if (own == nullptr) own = &device.addQueue(CU_STREAM_NON_BLOCKING, info.priority);
  return *own;
}

void Stream::append(transfer::Fence done, bool outside) {
  frontier.fences.add(done);
  if (outside) barrier.add(done);
}

Streams::Streams(transfer::Machine& machine) : machine_(machine) {
  legacy_.queues[0] = &machine[0].adoptQueue(CU_STREAM_LEGACY);
}

Stream& Streams::create(unsigned flags, int priority) {
  auto spare = std::find_if(streams_.begin(), streams_.end(), [&](auto& entry) {
    Stream& stream = entry.second;
    return !stream.live && stream.info.flags == flags && stream.info.priority == priority &&
           stream.frontier.tasksAreDone() && stream.frontier.fences.poll();
  });
  if (spare == streams_.end()) {
    transfer::Queue& queue = machine_[0].addQueue(flags, priority);
    spare = streams_.emplace(queue.stream(), Stream{.queues = {&queue}}).first;
  }
  spare->second.live = true;
  spare->second.devices = 0;
  spare->second.info = {flags, priority, nextId_++};
  return spare->second;
}

Stream& Streams::find(CUstream handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return legacy_;
  if (handle == CU_STREAM_PER_THREAD) {
    // Foreign code means the driver's own by this handle. Of the streams that every thread can name, only the
    // legacy one is ordered with that.
    if (startedContext()->mayHaveForeignWork) return legacy_;
    static thread_local PerThreadStream own;
    if (own.stream == nullptr) own.stream = &create(CU_STREAM_DEFAULT, 0);
    return *own.stream;
  }
  const auto found = streams_.find(handle);
  if (found == streams_.end() || !found->second.live) {
    throw Error(adsmErrorInvalidHandle,
                fmt::format("{} is not a stream, or was destroyed", fmt::ptr(handle)));
  }
  return found->second;
}

Stream& Streams::join(CUstream handle) {
  noticeForeignWork(*startedContext());
  Stream& stream = find(handle);
  const auto follow = [&](const Stream& other) {
    stream.frontier.add(other.frontier);
    stream.barrier.add(other.barrier);
  };
  if (&stream == &legacy_) {
    for (const auto& [key, other] : streams_) {
      if (isBlocking(other)) follow(other);
    }
  } else if (isBlocking(stream)) {
    follow(legacy_);
  }
  return stream;
}

Frontier Streams::everything() const {
  Frontier all = ofProgram();
  all.fences.add(machine_.allWork());
  return all;
}

Frontier Streams::ofProgram() const {
  Frontier all = legacy_.frontier;
  for (const auto& [handle, stream] : streams_) all.add(stream.frontier);
  return all;
}

Stream& enterStream(Session& session, CUstream handle) {
  refuseInHostFunction();
  Stream& stream = session->streams->join(handle);
  waitForTasks(session, stream.frontier);
  return stream;
}

void waitForFrontier(Session& session, Frontier frontier) {
  refuseInHostFunction();
  // Events first: asked for later, they would cover what other threads queue meanwhile.
  session.wait(frontier.fences);
  waitForTasks(session, frontier);
  session.machine().throwIfFailed();
}

void addHostTask(Session& session, Stream& stream, std::function<void(const Error*)> function) {
  transfer::Queue& first = stream.queue(session.machine()[0]);
  first.begin({});
  stream.append(first.end(), false);
  first.eventFor(first.last().position);

  auto task = std::make_shared<HostTask>(HostTask{.after = stream.frontier, .function = std::move(function)});
  if (stream.tasks.empty()) os::startServiceThread("adsm-callbacks", [&stream] { runHostTasks(stream); });
  stream.tasks.push_back(task);
  stream.frontier.tasks = {std::move(task)};
}

CUstream createStream(unsigned flags, int priority) {
  const Session session;
  return session->streams->create(flags, priority).queues[0]->stream();
}

void destroyStream(CUstream stream) {
  if (stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) {
    throw Error(adsmErrorInvalidHandle, "a default stream cannot be destroyed");
  }
  const Session session;
  session->streams->find(stream).live = false;
}

StreamInfo streamInfo(CUstream stream) {
  const Session session;
  return session->streams->find(stream).info;
}

void waitForStream(Session& session, CUstream handle) {
  Stream& stream = session->streams->join(handle);
  waitForFrontier(session, stream.frontier);
  if (!session->mayHaveForeignWork) return;
  session.machine().block(
      session.machine()[0], &session.lock(),
      [real = stream.queues[0]->stream()](const auto& driver) { return driver.StreamSynchronize(real); });
}

void synchronizeStream(CUstream stream) {
  Session session;
  waitForStream(session, stream);
  session->policy.afterSync();
}

bool streamIsDone(CUstream handle) {
  const Session session;
  Stream& stream = session->streams->join(handle);
  if (!stream.frontier.fences.poll() || !stream.frontier.tasksAreDone()) return false;
  if (!session->mayHaveForeignWork) return true;
  const CUresult result = session.machine()[0].use().StreamQuery(stream.queues[0]->stream());
  if (result != CUDA_ERROR_NOT_READY) session.machine().check(result, "finish queued work");
  return result == CUDA_SUCCESS;
}

void launchHostFunction(CUstream handle, std::function<void(const Error* failure)> function) {
  refuseInHostFunction();
  Session session;
  Stream& stream = session->streams->join(handle);
  addHostTask(session, stream, std::move(function));
  // Foreign code queues work without asking, so this is the last chance to hold it back.
  if (session->mayHaveForeignWork) waitForTasks(session, stream.frontier);
}

void synchronize() {
  Session session;
  const std::size_t launched = session->counters.launches;
  // The protocol's early copies go on behind the program, unless it counts on a sync to end them.
  waitForFrontier(session, session->policy.watchesSyncs() ? session->streams->everything()
                                                          : session->streams->ofProgram());
  // Foreign work, and the output of printf, which the driver writes at such a call.
  if (noticeForeignWork(*session) || session->hasForeignCode || session->hasOutsideWork) {
    for (const transfer::Device& device : session.machine()) {
      session.machine().block(device, &session.lock(),
                              [](const auto& driver) { return driver.CtxSynchronize(); });
    }
  }
  if (launched == session->counters.launches) session->unfinishedKernels.clear();
  session->heap.reclaim();
  session->policy.afterSync();
}

}  // namespace adsm::runtime
