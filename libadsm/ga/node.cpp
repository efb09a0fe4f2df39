#include "libadsm/ga/node.hpp"

#include <memory>

#include "libadsm/ga/failure.hpp"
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

Node::Node(MPI_Comm world) : lobbies_(sizeOf(world)) {
  MPI_Comm neighbours = MPI_COMM_NULL;
  PMPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
  const std::vector<int> processes = gatherFromAll(os::processId(), neighbours);
  check(adsmShareDevices(rankIn(neighbours), sizeOf(neighbours), processes.data()));
  if (processes.size() == 1 || !shareLobbies(neighbours, gatherFromAll(rankIn(world), neighbours))) {
    lobbies_[rankIn(world)] = new Lobby;
  }
  own_ = lobbies_[rankIn(world)];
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
    lobbies_[ranks[neighbour]] = static_cast<Lobby*>(std::align(alignof(Lobby), sizeof(Lobby), memory, room));
  }
  std::construct_at(lobbies_[ranks[rankIn(neighbours)]]);
  return true;
}

Node::~Node() {
  if (window_ != MPI_WIN_NULL) {
    PMPI_Win_free(&window_);
  } else {
    delete own_;
  }
}

}  // namespace adsm::ga
