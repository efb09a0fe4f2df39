// The ranks that share memory with this one. They are those to which MPI itself gives a shared window.
#pragma once

#include <mpi.h>

#include <functional>
#include <span>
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
  bool isWholeWorld() const { return isWholeWorld_; }

  // Among ranks of this node. Waiting ranks sleep, so they may outnumber the cores; they call `meanwhile` now
  // and then.
  void barrier(std::span<const int> ranks, const std::function<void()>& meanwhile);

 private:
  void signal(int rank) const;
  void await(int rank, const std::function<void()>& meanwhile);
  bool shareLobbies(MPI_Comm neighbours, const std::vector<int>& ranks);

  MPI_Win window_ = MPI_WIN_NULL;
  Lobby* own_ = nullptr;
  std::vector<Lobby*> lobbies_;
  int rank_;
  bool isWholeWorld_ = false;
  std::vector<int> places_;  // on the node
  std::vector<std::uint32_t> awaited_;
  Clock::duration spin_{};
};

int rankIn(MPI_Comm communicator);
int sizeOf(MPI_Comm communicator);

}  // namespace adsm::ga
