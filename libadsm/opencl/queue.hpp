// A command queue is one of the runtime's streams. A command goes there in the call that enqueues it, unless
// it is *deferred*: it waits for a user event or another deferred command, or it would block a caller that
// asked not to wait. A background thread issues those.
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
    if (tryToBegin(command, request)) {
      const Turn turn{*this};
      run(command, std::ref(work));
    } else {
      command.work = std::forward<Work>(work);
      event = defer(std::move(command), request);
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
    Function work;
    std::uint64_t number = 0;
    bool followsAll = false, precedesAll = false;  // of its queue
  };
  // One command at a time is being issued.
  struct Turn {
    Queue& queue;
    ~Turn();
  };

  Command prepare(const Request& request);
  bool tryToBegin(const Command& command, const Request& request);
  void run(const Command& command, const Function& work);
  std::shared_ptr<Event> defer(Command command, const Request& request);
  void conclude(const Request& request, const std::shared_ptr<Event>& event);
  std::list<Command>::iterator findReady();
  void issueDeferred();
  void deliverCallbacks();

  CUstream stream_;
  // The rest is under the schedule's lock.
  std::list<Command> deferred_;
  std::uint64_t commands_ = 0,
                issuing_ = 0;  // the latest one's number; that of the one whose turn it is, or 0
  std::size_t deferredBarriers_ = 0;
  bool hasIssuer_ = false;
  cl_int unseenFailure_ = CL_SUCCESS;  // of a deferred command without an event
  std::deque<std::shared_ptr<Event>> watched_;
  std::uint64_t tickets_ = 0, delivered_ = 0;
};

}  // namespace adsm::opencl
