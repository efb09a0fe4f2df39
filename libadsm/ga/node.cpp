#include "libadsm/ga/node.hpp"

#include <algorithm>
#include <memory>

#include "libadsm/ga/failure.hpp"
#include "os/futex.hpp"
#include "os/process.hpp"

namespace adsm::ga {
namespace {

std::vector<int> gatherFromAll(int value, MPI_Comm communicator) {
  std::vector<int> values(sizeOf(communicator));
  PMPI_Allgather(&value, 1, MPI_INT, values.data(), 1, MPI_INT, communicator);
  return values;
}

}  // namespace

int rankIn(MPI_Comm communicator) {
  int rank = 0;
  PMPI_Comm_rank(communicator, &rank);
  return rank;
}

int sizeOf(MPI_Comm communicator) {
  int size = 0;
  PMPI_Comm_size(communicator, &size);
  return size;
}

Node::Node(MPI_Comm world)
    : lobbies_(sizeOf(world)), rank_(rankIn(world)), places_(lobbies_.size()), awaited_(lobbies_.size()) {
  MPI_Comm neighbours = MPI_COMM_NULL;
  PMPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
  const std::vector<int> processes = gatherFromAll(os::processId(), neighbours);
  check(adsmShareDevices(rankIn(neighbours), sizeOf(neighbours), processes.data()));
  if (processes.size() == 1 || processes.size() > mostNeighbours ||
      !shareLobbies(neighbours, gatherFromAll(rankIn(world), neighbours))) {
    lobbies_[rankIn(world)] = new Lobby;
  }
  own_ = lobbies_[rank_];
  isWholeWorld_ = std::ranges::count(lobbies_, nullptr) == 0;
  if (processes.size() <= std::thread::hardware_concurrency()) spin_ = std::chrono::microseconds(100);
  PMPI_Barrier(neighbours);
  PMPI_Comm_free(&neighbours);
}

bool Node::shareLobbies(MPI_Comm neighbours, const std::vector<int>& ranks) {
  void* memory = nullptr;
  PMPI_Comm_set_errhandler(neighbours, MPI_ERRORS_RETURN);
  const int result = PMPI_Win_allocate_shared(sizeof(Lobby) + alignof(Lobby), 1, MPI_INFO_NULL, neighbours,
                                              &memory, &window_);
  PMPI_Comm_set_errhandler(neighbours, MPI_ERRORS_ARE_FATAL);
  if (result != MPI_SUCCESS) {
    window_ = MPI_WIN_NULL;
    return false;
  }
  for (int neighbour = 0; neighbour < std::ssize(ranks); ++neighbour) {
    MPI_Aint bytes = 0;
    int unit = 0;
    PMPI_Win_shared_query(window_, neighbour, &bytes, &unit, &memory);
    std::size_t room = bytes;
    places_[ranks[neighbour]] = neighbour;
    lobbies_[ranks[neighbour]] = static_cast<Lobby*>(std::align(alignof(Lobby), sizeof(Lobby), memory, room));
  }
  std::construct_at(lobbies_[ranks[rankIn(neighbours)]]);
  return true;
}

// Any two ranks meet their common barriers in the same order, so a count for each pair serves all groups.
void Node::barrier(std::span<const int> ranks, const std::function<void()>& meanwhile) {
  if (rank_ != ranks.front()) {
    signal(ranks.front());
    return await(ranks.front(), meanwhile);
  }
  for (const int rank : ranks.subspan(1)) await(rank, meanwhile);
  for (const int rank : ranks.subspan(1)) signal(rank);
}

void Node::signal(int rank) const {
  Signal& signal = lobbies_[rank]->signals[places_[rank_]];
  ++signal.count;
  if (signal.isAwaitedAsleep) os::wakeNappers(signal.count);
}

void Node::await(int rank, const std::function<void()>& meanwhile) {
  Signal& signal = own_->signals[places_[rank]];
  const std::uint32_t before = awaited_[rank]++;
  for (const Clock::time_point end = Clock::now() + spin_; signal.count == before && Clock::now() < end;) {
  }
  while (signal.count == before) {
    signal.isAwaitedAsleep = true;
    os::napWhile(signal.count, before, std::chrono::milliseconds(1));
    signal.isAwaitedAsleep = false;
    if (signal.count == before) meanwhile();
  }
}

Node::~Node() {
  if (window_ != MPI_WIN_NULL) {
    PMPI_Win_free(&window_);
  } else {
    delete own_;
  }
}

}  // namespace adsm::ga
