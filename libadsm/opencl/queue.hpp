// A command queue is one of the runtime's streams. A command goes there in the call that enqueues it, unless
// it is *deferred*: it waits for a user event or another deferred command, it would block a caller that asked
// not to wait, or it is one of a burst of launches. A background thread issues those.
#pragma once

#include <boost/container/small_vector.hpp>
#include <deque>
#include <list>

#include "libadsm/opencl/event.hpp"

namespace adsm::opencl {

using Events = boost::container::small_vector<std::shared_ptr<Event>, 4>;

// What every clEnqueue call has.
struct Request {
  cl_command_type type;
  cl_uint waitCount;
  const cl_event* waitList;
  cl_event* event;
  bool blocks = false;
  // If the host carries it out, after the stream's earlier work: how many bytes it may move.
  std::optional<std::size_t> hostBytes = std::nullopt;
  bool mayJoinBurst = false;
};

// A command's work, kept without an allocation, which would take a third of the time to enqueue it.
class StoredWork {
 public:
  StoredWork() = default;
  StoredWork(const StoredWork&) = delete;
  StoredWork& operator=(const StoredWork&) = delete;
  ~StoredWork() { clear(); }

  template <typename Given>
  void store(Given&& work) {
    using Work = std::decay_t<Given>;
    static_assert(sizeof(Work) <= sizeof storage_);
    new (storage_.data()) Work(std::forward<Given>(work));
    run_ = [](void* stored, CUstream stream) { (*std::launder(static_cast<Work*>(stored)))(stream); };
    destroy_ = [](void* stored) { std::launder(static_cast<Work*>(stored))->~Work(); };
  }
  void operator()(CUstream stream) { run_(storage_.data(), stream); }
  void clear() {
    if (destroy_ != nullptr) std::exchange(destroy_, nullptr)(storage_.data());
  }

 private:
  void (*run_)(void*, CUstream) = nullptr;
  void (*destroy_)(void*) = nullptr;
  alignas(std::max_align_t) std::array<std::byte, 384> storage_;
};

class Queue : public Handled<Queue, cl_command_queue, CL_INVALID_COMMAND_QUEUE>,
              public std::enable_shared_from_this<Queue> {
 public:
  Queue(std::shared_ptr<Context> context, cl_command_queue_properties properties,
        std::vector<cl_queue_properties> list);
  ~Queue() override;

  const std::shared_ptr<Context> context;
  const cl_command_queue_properties properties;
  const std::vector<cl_queue_properties> propertyList;

  CUstream stream() const { return stream_; }
  bool isProfiled() const { return (properties & CL_QUEUE_PROFILING_ENABLE) != 0; }

  // `work` is called with the stream, now or later, so it must own all that it needs.
  template <typename Work>
  void enqueue(const Request& request, Work&& work) {
    Command command = prepare(request);
    std::shared_ptr<Event> event = command.event;
    if (ScheduleLock lock(schedule().mutex, std::defer_lock); tryToBegin(command, request, lock)) {
      const Turn turn{*this};
      run(command, std::ref(work));
      launchedAt_.store(request.mayJoinBurst ? hostNanoseconds() : 0, std::memory_order_relaxed);
    } else {
      if (request.blocks && !event)
        command.event = event = std::make_shared<Event>(shared_from_this(), request.type);
      defer(std::move(command), lock).store(std::forward<Work>(work));
    }
    conclude(request, event);
  }
  void finish();

  // Under the schedule's lock: has the event's callbacks delivered, and returns a ticket.
  std::uint64_t watch(std::shared_ptr<Event> event);
  void awaitCallbacks(ScheduleLock& lock, std::uint64_t ticket);

 private:
  using Function = std::function<void(CUstream)>;
  struct Command {
    Events waits;
    std::shared_ptr<Event> event;

    std::uint64_t number = 0;
    bool followsAll = false, precedesAll = false;  // of its queue
    bool wasReady = true;                          // it waits for nothing but its turn
  };
  struct Deferred : Command {
    StoredWork work;
  };
  // One command at a time is being issued.
  struct Turn {
    Queue& queue;
    ~Turn();
  };

  Command prepare(const Request& request);
  bool isInOrder() const { return (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0; }
  bool tryToBegin(const Command& command, const Request& request, ScheduleLock& lock);  // may keep the lock
  void run(const Command& command, const Function& work);
  StoredWork& defer(Command&& command, ScheduleLock& lock);  // keeps the lock
  void runDeferred(Deferred& command);
  void conclude(const Request& request, const std::shared_ptr<Event>& event);
  std::list<Deferred>::iterator findReady();
  void issueDeferred();
  void deliverCallbacks();

  CUstream stream_;
  std::atomic<cl_ulong> launchedAt_ = 0;  // when the latest command was issued, if that was a launch
  std::atomic<cl_int> unseenFailure_ = CL_SUCCESS;  // of a deferred command without an event
  // The rest is under the schedule's lock.
  std::list<Deferred> deferred_, spare_;
  std::uint64_t commands_ = 0,
                issuing_ = 0;  // the latest one's number; that of the one whose turn it is, or 0
  std::size_t deferredBarriers_ = 0, unready_ = 0;  // how many of those precede all; were not ready
  bool hasIssuer_ = false, isStalled_ = false;
  unsigned burst_ = 0;
  std::deque<std::shared_ptr<Event>> watched_;
  std::uint64_t tickets_ = 0, delivered_ = 0;
};

}  // namespace adsm::opencl
