// All that exists between GA_Initialize and GA_Terminate. Only collective calls change it.
#pragma once

#include <climits>
#include <map>

#include "libadsm/ga/array.hpp"
#include "libadsm/ga/post.hpp"

namespace adsm::ga {

struct World {
  explicit World(MPI_Comm ranks);
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  int size() const { return groups.at(Group::everyone).size(); }

  const int rank;
  std::map<int, Group> groups;
  int defaultGroup = Group::everyone;
  bool syncsFirst = true, syncsLast = true;  // in the next collective call

  Node node;
  std::vector<std::unique_ptr<Array>> arrays{mostArrays};
  std::vector<std::atomic<Segment*>> segmentAt{mostArrays};  // for the server
  std::vector<Segment*> liveSegments;
  std::map<int, long> registeredTypes;
  long memoryLimit = LONG_MAX, memoryInUse = 0, peakMemory = 0;
  Array* mutexes = nullptr;
  Post post;
};

extern World* currentWorld;

inline World& world() {
  if (currentWorld == nullptr) fail("Global Arrays is not initialised: call GA_Initialize first");
  return *currentWorld;
}

// Starts MPI too, if the program has not.
void initialise(int* argumentCount, char*** arguments, MPI_Comm ranks);
void terminate();

}  // namespace adsm::ga
