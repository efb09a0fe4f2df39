// Requests by message: for a rank of another node, and for data that the owner's GPUs hold.
//
// A thread serves them while the program computes. A thread of the program that waits in a call serves them
// too, and sooner. Any thread may call any of this.
#pragma once

#include <mpi.h>

#include <atomic>
#include <functional>
#include <list>
#include <mutex>

#include "libadsm/ga/message.hpp"
#include "libadsm/ga/node.hpp"
#include "libadsm/ga/segment.hpp"

namespace adsm::ga {

// The unfinished messages of one call.
struct Pending {
  struct Message {
    MPI_Request request = MPI_REQUEST_NULL;
    Staging staging;
    std::function<void(const std::byte* staged)> onArrival;
  };
  std::vector<Message> messages;
  // A write to this node must be complete when its call returns, or one through the gate could overtake it.
  bool mustFinishNow = false;
};

class Post {
 public:
  using Segments = std::vector<std::atomic<Segment*>>;

  Post(MPI_Comm world, const Node& node, const Segments& segments);  // collective
  ~Post();                                                           // once no rank will send anything more

  // `buffer` is any memory, laid out as `shape` says.
  void request(int rank, int array, const Action& action, const Shape& shape, std::byte* buffer,
               Pending& pending);
  // The same for at most `mostListed` elements. `onArrival` gets those of a get.
  static long mostListed(long elementBytes) {
    return std::max((batchBytes - long{sizeof(Command)}) / (elementBytes + 16), 1L);
  }
  void request(int rank, int array, const Action& action, long elementBytes, Offsets list, Staging packed,
               std::function<void(const std::byte*)> onArrival, Pending& pending);

  void finish(Pending& pending, std::size_t leaving = 0);
  bool tryToFinish(Pending& pending);
  void fence();  // waits until this rank's writes have been served
  enum class Awaited : std::uint8_t { transfer, collective };
  void wait(MPI_Request& request, Awaited awaited);
  // For a call that returns with messages in flight.
  void noteAbandoned(int change) { inFlight_ += change; }
  bool progress();  // true if it served something
  bool everyRankHasAServer() const { return everyRankHasAServer_; }
  // A rank with no server thread serves in each of its calls.
  void attend() {
    if (!everyRankHasAServer_) progress();
  }

 private:
  struct Channel {
    std::mutex mutex;
    Staging batch;
    long used = 0;
    std::atomic<long> unfencedBytes = 0;
    Clock::time_point lastSent;
  };

  void submit(int rank, Command command, Offsets list, std::byte* data, Pending::Message message,
              Pending& pending);
  void send(int rank, Channel& channel);
  void sendAndForget(int rank, Tag tag, Staging staging, long bytes);
  void flush();

  void reapSent();
  void serveBatch(int origin, long bytes);
  void serve(int origin, const Command& command, Offsets list, std::byte* payload);
  void runServer();

  MPI_Comm communicator_ = MPI_COMM_NULL;
  const Node& node_;
  const Segments& segments_;
  bool everyRankHasAServer_ = false;
  std::vector<Channel> channels_;
  std::atomic<bool> hasUnsent_ = false, hasUnfenced_ = false;
  std::mutex fencing_;

  std::mutex sentMutex_;
  std::list<Pending::Message> sent_;
  std::atomic<int> inFlight_ = 0;  // messages that need MPI to be called, and that nobody waits for

  std::mutex serving_;
  Staging inbox_{batchBytes};
  MPI_Request receive_ = MPI_REQUEST_NULL;
  std::atomic<std::uint32_t> answered_ = 0;  // rings of the doorbell
  std::atomic<Clock::time_point> lastServed_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> serverRuns_ = false;
};

}  // namespace adsm::ga
