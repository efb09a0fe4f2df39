// The program's streams and events. Used under the runtime's lock.
//
// Work on shared memory is ordered by its data alone (memory/uses.hpp), in the order of the calls, which no
// stream's order can contradict. A stream adds what the directory cannot see: memory outside the arena, host
// functions, and what the program waits for.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "libadsm/runtime/runtime.hpp"
#include "libadsm/transfer/machine.hpp"

namespace adsm::runtime {

class Session;
struct HostTask;

// A point in time: after these fences and these host functions.
struct Frontier {
  transfer::FenceSet fences;
  std::vector<std::shared_ptr<HostTask>> tasks;

  void add(const Frontier& other);
  bool tasksAreDone();
};

struct HostTask {
  Frontier after;
  std::function<void(const Error*)> function;
  bool done = false;
};

struct Stream {
  StreamInfo info;
  bool live = true;
  std::uint32_t devices = 0;  // a hint: a bit for each device that its launches should keep to
  std::array<transfer::Queue*, ADSM_MAX_DEVICES> queues{};  // the first device's is the program's handle
  Frontier frontier;                                        // all that was queued, or waited for, so far
  transfer::FenceSet barrier;                               // what every later operation must follow
  std::deque<std::shared_ptr<HostTask>> tasks;              // a thread works on these whenever there are any

  transfer::Queue& queue(transfer::Device& device);
  // What an operation must follow, beside its data. `outside`: it uses memory that is not in the arena.
  const transfer::FenceSet& predecessors(bool outside) const { return outside ? frontier.fences : barrier; }
  void append(transfer::Fence done, bool outside);
};

struct Event {
  unsigned flags = 0;
  Frontier frontier;
  std::uint64_t recordings = 0;
};

class Streams {
 public:
  explicit Streams(transfer::Machine& machine);

  Stream& create(unsigned flags, int priority);
  Stream& find(CUstream handle);
  // Finds it, and puts it behind the streams that the default stream's rules tie it to.
  Stream& join(CUstream handle);
  Frontier ofProgram() const;
  Frontier everything() const;  // with the copies that nothing waits for yet

  std::map<CUevent, std::shared_ptr<Event>> events;

 private:
  transfer::Machine& machine_;
  Stream legacy_;
  std::map<CUstream, Stream> streams_;  // a destroyed one is kept for reuse, since fences point at its queues
  std::uint64_t nextId_ = 1;
};

// The stream, ready for device work: the host functions before that have run. Releases the lock meanwhile.
Stream& enterStream(Session& session, CUstream handle);
void waitForFrontier(Session& session, Frontier frontier);
void waitForStream(Session& session, CUstream handle);
// Queues a host function. Foreign work in the driver's stream comes before it too.
void addHostTask(Session& session, Stream& stream, std::function<void(const Error*)> function);

}  // namespace adsm::runtime
