// The ranks that share memory with this one. They are those to which MPI itself gives a shared window.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <vector>

#include "libadsm/ga/gate.hpp"

namespace adsm::ga {

class Node {
 public:
  explicit Node(MPI_Comm world);  // collective, as is the destructor
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  Lobby& own() const { return *own_; }
  Lobby* lobbyOf(int rank) const { return lobbies_[rank]; }  // null for a rank of another node
  bool isWholeWorld() const { return std::ranges::count(lobbies_, nullptr) == 0; }

 private:
  bool shareLobbies(MPI_Comm neighbours, const std::vector<int>& ranks);

  MPI_Win window_ = MPI_WIN_NULL;
  Lobby* own_ = nullptr;
  std::vector<Lobby*> lobbies_;
};

int rankIn(MPI_Comm communicator);
int sizeOf(MPI_Comm communicator);

}  // namespace adsm::ga
