// The requesting side.
#include "libadsm/ga/post.hpp"

#include "os/futex.hpp"

namespace adsm::ga {
namespace {

using namespace std::chrono_literals;

constexpr long largestMessage = 32 << 20;  // of contiguous bytes, which are sent from where they lie
constexpr long largestInline = batchBytes - sizeof(Command);
constexpr long mostUnfencedBytes = 8 << 20;  // bounds what piles up at a busy owner
constexpr std::size_t mostInFlight = 64, mostStagedInFlight = 4;
constexpr auto burstGap = 50us;  // writes that follow each other this closely share a message

}  // namespace

void Post::request(int rank, int array, const Action& action, const Shape& shape, std::byte* buffer,
                   Pending& pending) {
  const bool isOrdinary = adsmMayBeShared(buffer, shape.bufferSpan()) == 0;
  const bool needsNoStaging =
      shape.depth == 0 && isOrdinary && action.verb != Verb::accumulate && node_.lobbyOf(rank) == nullptr;
  shape.split(needsNoStaging ? largestMessage : Staging::usualBytes, [&](const Shape& part, long offset) {
    const Command command{.array = array, .action = action, .shape = part.withPackedBuffer()};
    std::byte* data = buffer + offset;
    Pending::Message message;
    if (!isOrdinary || part.bufferAsSegment().depth != 0) {
      message.staging = Staging(part.bytes());
      if (action.fillsBuffer()) {
        message.onArrival = [=](const std::byte* staged) { unpack(data, part, staged); };
      } else {
        pack(message.staging.data(), data, part);
      }
      data = message.staging.data();
    }
    const bool holdsMuch = message.staging.data() != nullptr && part.bytes() > Staging::usualBytes / 8;
    submit(rank, command, {}, data, std::move(message), pending);
    const std::size_t most = holdsMuch ? mostStagedInFlight : mostInFlight;
    if (pending.messages.size() > most) finish(pending, most - most / 2);
  });
}

void Post::request(int rank, int array, const Action& action, long elementBytes, Offsets list, Staging packed,
                   std::function<void(const std::byte*)> onArrival, Pending& pending) {
  std::byte* data = packed.data();
  submit(
      rank,
      {.array = array, .listed = static_cast<int>(list.size()), .action = action, .shape = {0, elementBytes}},
      list, data, {MPI_REQUEST_NULL, std::move(packed), std::move(onArrival)}, pending);
  if (pending.messages.size() > mostInFlight) finish(pending, mostInFlight / 2);
}

// `message` keeps `data` alive for as long as MPI needs it.
void Post::submit(int rank, Command command, Offsets list, std::byte* data, Pending::Message message,
                  Pending& pending) {
  const bool isNear = node_.lobbyOf(rank) != nullptr, writes = !command.action.fillsBuffer();
  const int bytes = static_cast<int>(command.dataBytes());
  command.payloadIsApart = writes && bytes > largestInline;
  command.wantsReply = !writes || isNear;
  Channel& channel = channels_[rank];
  {
    const std::lock_guard lock(channel.mutex);
    if (channel.used + command.bytesInBatch() > batchBytes) send(rank, channel);
    if (channel.batch.data() == nullptr) channel.batch = Staging(batchBytes);
    std::byte* end = channel.batch.data() + channel.used;
    end = std::copy_n(reinterpret_cast<const std::byte*>(&command), command.headerBytes(), end);
    end = std::ranges::copy(std::as_bytes(list), end).out;
    std::copy_n(data, command.inlineBytes(), end);
    channel.used += command.bytesInBatch();

    if (command.wantsReply) {
      Pending::Message& reply = pending.messages.emplace_back();
      if (!writes) std::swap(reply, message);
      PMPI_Irecv(data, writes ? 0 : bytes, MPI_BYTE, rank, replyTag, communicator_, &reply.request);
    } else {
      channel.unfencedBytes += command.bytesInBatch();
      hasUnfenced_ = true;
    }
    if (command.wantsReply || command.payloadIsApart || channel.used > batchBytes / 2 ||
        Clock::now() - channel.lastSent > burstGap) {
      send(rank, channel);
    } else {
      hasUnsent_ = true;
    }
    if (command.payloadIsApart) {
      PMPI_Isend(data, bytes, MPI_BYTE, rank, payloadTag, communicator_, &message.request);
      pending.messages.push_back(std::move(message));
    }
  }
  pending.mustFinishNow = pending.mustFinishNow || (writes && isNear);
  if (channel.unfencedBytes > mostUnfencedBytes) fence();
}

// Under the channel's lock.
void Post::send(int rank, Channel& channel) {
  if (channel.used == 0) return;
  // Most batches are one short command, which must not hold on to a whole buffer.
  Staging batch;
  if (channel.used <= batchBytes / 16) {
    batch = Staging(channel.used);
    std::copy_n(channel.batch.data(), channel.used, batch.data());
  }
  sendAndForget(rank, commandTag, batch.data() != nullptr ? std::move(batch) : std::move(channel.batch),
                std::exchange(channel.used, 0));
  channel.lastSent = Clock::now();
  if (Lobby* lobby = node_.lobbyOf(rank)) {
    ++lobby->doorbell.rung;
    if (lobby->doorbell.attendants == 0) os::wakeNappers(lobby->doorbell.rung);
  }
}

void Post::sendAndForget(int rank, Tag tag, Staging staging, long bytes) {
  MPI_Request request = MPI_REQUEST_NULL;
  PMPI_Isend(staging.data(), static_cast<int>(bytes), MPI_BYTE, rank, tag, communicator_, &request);
  int isDone = 0;
  PMPI_Test(&request, &isDone, MPI_STATUS_IGNORE);
  if (isDone != 0) return;
  const std::lock_guard lock(sentMutex_);
  sent_.push_back({request, std::move(staging)});
  ++inFlight_;
}

void Post::flush() {
  if (!hasUnsent_ || !hasUnsent_.exchange(false)) return;
  for (int rank = 0; rank < std::ssize(channels_); ++rank) {
    if (channels_[rank].unfencedBytes == 0) continue;
    const std::lock_guard lock(channels_[rank].mutex);
    send(rank, channels_[rank]);
  }
}

void Post::fence() {
  // Another thread's fence may be the one that covers this thread's writes.
  const std::lock_guard lock(fencing_);
  if (!hasUnfenced_.exchange(false)) return;
  Pending pending;
  std::byte nothing{};
  for (int rank = 0; rank < std::ssize(channels_); ++rank) {
    if (channels_[rank].unfencedBytes.exchange(0) != 0)
      submit(rank, Command{.shape = {}}, {}, &nothing, {}, pending);
  }
  finish(pending);
}

// Every test of a request may give the processor away, so what is unlikely to have happened is seldom tested.
void Post::wait(MPI_Request& request, Awaited awaited) {
  constexpr unsigned seldom = 8;
  Doorbell& doorbell = node_.own().doorbell;
  flush();
  ++doorbell.attendants;
  Patience patience(awaited == Awaited::transfer ? 200ms : 5ms);
  int isDone = 0;
  for (unsigned turn = 0; isDone == 0; ++turn) {
    const bool isRareTurn = turn % seldom == seldom - 1;
    const bool expectsRequests = doorbell.rung != answered_ || Clock::now() - lastServed_.load() < 1ms;
    if (awaited == Awaited::transfer || !expectsRequests || isRareTurn)
      PMPI_Test(&request, &isDone, MPI_STATUS_IGNORE);
    if (isDone == 0 && (expectsRequests || isRareTurn) && (progress() || inFlight_ != 0)) patience.renew();
    if (isRareTurn && isDone == 0) patience.pause();
  }
  if (--doorbell.attendants == 0 && doorbell.rung != answered_) os::wakeNappers(doorbell.rung);
}

void Post::finish(Pending& pending, std::size_t leaving) {
  const auto finished = pending.messages.end() - static_cast<long>(leaving);
  for (Pending::Message& message : std::span(pending.messages.begin(), finished)) {
    wait(message.request, Awaited::transfer);
    if (message.onArrival) message.onArrival(message.staging.data());
  }
  pending.messages.erase(pending.messages.begin(), finished);
}

bool Post::tryToFinish(Pending& pending) {
  progress();
  for (Pending::Message& message : pending.messages) {
    int isDone = 0;
    PMPI_Test(&message.request, &isDone, MPI_STATUS_IGNORE);
    if (isDone == 0) return false;
  }
  finish(pending);
  return true;
}

}  // namespace adsm::ga
