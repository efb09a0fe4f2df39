// Events, their callbacks and their times.
#pragma once

#include <cuda.h>

#include <atomic>
#include <condition_variable>
#include <optional>

#include "libadsm/opencl/context.hpp"

namespace adsm::opencl {

class Queue;

// Guards the state of all queues and events. Nothing calls the runtime or the program while holding it.
struct Schedule {
  std::mutex mutex;
  std::condition_variable changed;
};
using ScheduleLock = std::unique_lock<std::mutex>;
inline Schedule& schedule() {
  return immortal<Schedule>();
}

// One of the runtime's events, which goes back to a pool with its last copy.
using Marker = std::shared_ptr<CUevent_st>;
Marker recordMarker(CUstream stream, bool timed);

cl_ulong hostNanoseconds();
void startDeviceClock();  // before the first timed marker

// An event is *issued* once others can follow it without the host's help: its command is in the runtime's
// stream, or it has ended.
class Event : public Handled<Event, cl_event, CL_INVALID_EVENT>, public std::enable_shared_from_this<Event> {
 public:
  explicit Event(std::shared_ptr<Context> context);  // a user event
  Event(std::shared_ptr<Queue> queue, cl_command_type type);

  const std::shared_ptr<Context> context;
  const std::shared_ptr<Queue> queue;
  const cl_command_type type;

  bool isIssued() const { return issued_; }
  bool hasFailed() const { return status_ < CL_COMPLETE; }
  void announceWhenIssued() { isAwaited_ = true; }  // under the schedule's lock
  void precede(const Queue& other) const;           // once it is issued

  // For its queue, around the command.
  void begin();
  void end();
  void fail(cl_int code);

  void setByUser(cl_int status);
  cl_int poll();
  cl_int wait();  // returns the final status

  using Function = void (*)(cl_event, cl_int, void*);
  void addCallback(cl_int status, Function function, void* user);
  void deliverCallbacks();  // waits for it
  void awaitCallbacks();

  cl_ulong time(cl_profiling_info which);

 private:
  struct Callback {
    cl_int status;
    Function function;
    void* user;
  };

  void issue(cl_int status);
  cl_int ask(bool waits);
  void runCallbacks(cl_int status);

  std::atomic<cl_int> status_;
  std::atomic<bool> issued_ = false;
  bool isAwaited_ = false;
  Marker start_, end_;
  std::vector<Callback> callbacks_;
  std::uint64_t ticket_ = 0;  // its place among the events that its queue watches
  cl_ulong queued_ = 0, submitted_ = 0, started_ = 0, ended_ = 0;
};

// After a wait: what kernels printed must not stay in stdout's buffer.
void notePrinting();
void flushPrinted();

}  // namespace adsm::opencl
