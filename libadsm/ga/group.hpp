#pragma once

#include <mpi.h>

#include <vector>

#include "libadsm/ga/element.hpp"

namespace adsm::ga {

struct Group {
  static constexpr int everyone = -1, mirror = 0;

  int handle = everyone;
  MPI_Comm communicator = MPI_COMM_NULL;  // for this library's own use; null on a rank that is no member
  MPI_Comm programs = MPI_COMM_NULL;      // for the program's
  int rank = -1;
  std::vector<int> members;  // their ranks in the world

  int size() const { return static_cast<int>(members.size()); }
  void requireRank(long member) const;

  // Collective. Buffers may be shared memory, and the writes that this rank has made are complete first.
  void sync() const;
  void broadcast(void* buffer, int bytes, int root) const;
  void reduce(Type type, void* values, long count, const char* operation) const;
  void gatherFromAll(const void* own, int bytes, void* all) const;

  template <typename Value>
  std::vector<Value> gatherFromAll(const Value& own) const {
    std::vector<Value> all(members.size());
    gatherFromAll(&own, sizeof own, all.data());
    return all;
  }
};

Group& groupOf(int handle);   // which need not have this rank as a member
Group& ownGroup(int handle);  // which must
Group& defaultGroup();

// `ranks` count within `parent`. Collective among themselves; any other rank may call it too.
int createGroup(const Group& parent, std::vector<int> ranks);
int splitGroup(const Group& parent, int colour);
bool destroyGroup(int handle);

// A collective call's two syncs, which GA_Mask_sync may have turned off.
class Collective {
 public:
  explicit Collective(const Group& group);
  ~Collective();
  Collective(const Collective&) = delete;
  Collective& operator=(const Collective&) = delete;

  // For a call that ends in a reduction, which keeps the ranks in step by itself.
  void skipLastSync() { syncsLast_ = false; }

 private:
  const Group& group_;
  bool syncsLast_;
};

}  // namespace adsm::ga
