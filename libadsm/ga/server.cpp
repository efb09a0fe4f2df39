// The serving side of Post.
#include <cstring>

#include "libadsm/ga/post.hpp"
#include "os/futex.hpp"
#include "os/process.hpp"
#include "os/signals.hpp"

namespace adsm::ga {
namespace {

using namespace std::chrono_literals;

// MPI has no way to sleep until a message comes, so a rank with peers on other nodes polls: without a pause
// just after a request, and then ever more seldom.
constexpr auto eagerFor = 200us, shortestNap = 20us, longestNap = 1000us, idleNap = 20000us;

// It must not serve anything meanwhile: its caller is serving, and may be inside a gate.
void complete(MPI_Request& request) {
  Patience patience(200ms);
  for (int isDone = 0, turns = 0; PMPI_Test(&request, &isDone, MPI_STATUS_IGNORE), isDone == 0;) {
    if (++turns % 8 == 0) patience.pause();
  }
}

}  // namespace

Post::Post(MPI_Comm world, const Node& node, const Segments& segments)
    : node_(node), segments_(segments), channels_(sizeOf(world)) {
  PMPI_Comm_dup(world, &communicator_);
  PMPI_Comm_set_errhandler(communicator_, MPI_ERRORS_ARE_FATAL);
  PMPI_Recv_init(inbox_.data(), batchBytes, MPI_BYTE, MPI_ANY_SOURCE, commandTag, communicator_, &receive_);
  PMPI_Start(&receive_);
  int level = MPI_THREAD_SINGLE;
  PMPI_Query_thread(&level);
  PMPI_Allreduce(MPI_IN_PLACE, &level, 1, MPI_INT, MPI_MIN, communicator_);
  everyRankHasAServer_ = level == MPI_THREAD_MULTIPLE || channels_.size() == 1;
  if (channels_.size() == 1) return;
  if (everyRankHasAServer_) {
    serverRuns_ = true;
    os::startServiceThread("adsm-ga", [this] {
      runServer();
      serverRuns_ = false;
    });
  } else if (rankIn(world) == 0) {
    os::say(
        "MPI was started without MPI_THREAD_MULTIPLE, by a call that libadsm-ga did not see. A request for "
        "data on another node or on a GPU will wait until its owner calls Global Arrays");
  }
}

Post::~Post() {
  stopping_ = true;
  for (Patience patience; serverRuns_; patience.pause()) os::wakeNappers(node_.own().doorbell.rung);
  for (Pending::Message& message : sent_) complete(message.request);
  PMPI_Cancel(&receive_);
  complete(receive_);
  PMPI_Request_free(&receive_);
  PMPI_Comm_free(&communicator_);
}

void Post::runServer() {
  const Doorbell& doorbell = node_.own().doorbell;
  const bool polls = !node_.isWholeWorld();
  while (!stopping_) {
    const std::uint32_t rung = doorbell.rung;
    const bool isNeeded = doorbell.attendants == 0;
    const bool expectsWork = rung != answered_ || inFlight_ != 0;
    if (isNeeded && (polls || expectsWork)) progress();
    const Clock::duration idle = Clock::now() - lastServed_.load();
    if (isNeeded && polls && idle < eagerFor) continue;
    const Clock::duration nap = !isNeeded     ? longestNap
                                : expectsWork ? (rung != answered_ || inFlight_ != 0 ? shortestNap : 0us)
                                : polls ? std::clamp<Clock::duration>(idle / 16, shortestNap, longestNap)
                                        : idleNap;
    os::napWhile(doorbell.rung, rung, nap);
  }
}

bool Post::progress() {
  flush();
  if (inFlight_ != 0) reapSent();
  const std::unique_lock lock(serving_, std::try_to_lock);
  if (!lock) return false;
  MPI_Status status;
  int arrived = 0, bytes = 0;
  PMPI_Test(&receive_, &arrived, &status);
  if (arrived == 0) return false;
  PMPI_Get_count(&status, MPI_BYTE, &bytes);
  if (node_.lobbyOf(status.MPI_SOURCE) != nullptr) ++answered_;
  serveBatch(status.MPI_SOURCE, bytes);
  PMPI_Start(&receive_);
  lastServed_ = Clock::now();
  return true;
}

void Post::reapSent() {
  const std::lock_guard lock(sentMutex_);
  // An abandoned call's messages move whenever MPI is called, which the test of the inbox does.
  while (!sent_.empty()) {
    int isDone = 0;
    PMPI_Test(&sent_.front().request, &isDone, MPI_STATUS_IGNORE);
    if (isDone == 0) return;
    sent_.pop_front();
    --inFlight_;
  }
}

void Post::serveBatch(int origin, long bytes) {
  for (std::byte* next = inbox_.data(); next < inbox_.data() + bytes;) {
    Command command;
    std::memcpy(&command, next, sizeof command);  // the inbox has room beyond a batch
    const Offsets list(reinterpret_cast<const long*>(next + command.headerBytes()), command.listed);
    serve(origin, command, list, next + command.headerBytes() + list.size_bytes());
    next += command.bytesInBatch();
  }
}

void Post::serve(int origin, const Command& command, Offsets list, std::byte* payload) {
  if (command.array == Command::fence) return sendAndForget(origin, replyTag, {}, 0);
  Segment& segment = *segments_[command.array];
  const Action& action = command.action;
  const int bytes = static_cast<int>(command.dataBytes());
  const bool isLongRun =
      command.shape.depth == 0 && list.empty() && (command.payloadIsApart || bytes > batchBytes);
  MPI_Request request = MPI_REQUEST_NULL;
  if (isLongRun && action.verb != Verb::accumulate && segment.gate().enter(action.access())) {
    std::byte* run = segment.view() + command.shape.offset;
    if (action.verb == Verb::get) {
      PMPI_Isend(run, bytes, MPI_BYTE, origin, replyTag, communicator_, &request);
    } else {
      PMPI_Irecv(run, bytes, MPI_BYTE, origin, payloadTag, communicator_, &request);
    }
    complete(request);
    segment.gate().leave();
  } else if (action.fillsBuffer()) {
    Staging reply(bytes);
    segment.serve(action, command.shape, list, reply.data());
    sendAndForget(origin, replyTag, std::move(reply), bytes);
  } else if (command.payloadIsApart) {
    const Staging staging(bytes);
    PMPI_Irecv(staging.data(), bytes, MPI_BYTE, origin, payloadTag, communicator_, &request);
    complete(request);
    segment.serve(action, command.shape, list, staging.data());
  } else {
    segment.serve(action, command.shape, list, payload);
  }
  if (command.wantsReply && !action.fillsBuffer()) sendAndForget(origin, replyTag, {}, 0);
}

}  // namespace adsm::ga
