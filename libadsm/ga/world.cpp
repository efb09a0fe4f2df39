#include "libadsm/ga/world.hpp"

#include <cstdlib>
#include <numeric>

#include "os/process.hpp"

namespace adsm::ga {
namespace {

int startingProcess = 0;

// A rank that leaves before GA_Terminate does not finalise, and so mpirun ends the job instead of hanging.
void finaliseAtExit() {
  int finalised = 0;
  PMPI_Finalized(&finalised);
  if (finalised != 0 || os::processId() != startingProcess) return;
  if (currentWorld == nullptr || sizeOf(MPI_COMM_WORLD) == 1) PMPI_Finalize();
}

void startMpi(int* argumentCount, char*** arguments) {
  int started = 0, finalised = 0, level = 0;
  PMPI_Initialized(&started);
  PMPI_Finalized(&finalised);
  if (finalised != 0) fail("MPI has been finalised");
  if (started != 0) return;
  PMPI_Init_thread(argumentCount, arguments, MPI_THREAD_MULTIPLE, &level);
  startingProcess = os::processId();
  std::atexit(finaliseAtExit);
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
void terminateWithMpi() {
  const auto onFinalise = [](MPI_Comm, int, void*, void*) {
    currentCall = "MPI_Finalize";
    terminate();
    return MPI_SUCCESS;
  };
  static int key = MPI_KEYVAL_INVALID;
  if (key != MPI_KEYVAL_INVALID) return;
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, onFinalise, &key, nullptr);
  PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
}

}  // namespace

World* currentWorld = nullptr;

World::World(MPI_Comm ranks) : rank(rankIn(ranks)), node(ranks), post(ranks, node, segmentAt) {
  Group& all = groups[Group::everyone];
  all.rank = rank;
  all.members.resize(sizeOf(ranks));
  std::iota(all.members.begin(), all.members.end(), 0);
  PMPI_Comm_dup(ranks, &all.programs);
  PMPI_Comm_dup(ranks, &all.communicator);
  PMPI_Comm_set_errhandler(all.communicator, MPI_ERRORS_ARE_FATAL);
}

World::~World() {
  for (auto& [handle, group] : groups) {
    if (group.rank < 0) continue;
    PMPI_Comm_free(&group.communicator);
    PMPI_Comm_free(&group.programs);
  }
}

void initialise(int* argumentCount, char*** arguments, MPI_Comm ranks) {
  if (currentWorld != nullptr) return;
  startMpi(argumentCount, arguments);
  terminateWithMpi();
  currentWorld = new World(ranks);
  createGroup(defaultGroup(), {currentWorld->rank});  // the first one is Group::mirror
}

void terminate() {
  if (currentWorld == nullptr) return;
  groupOf(Group::everyone).sync();
  for (const std::unique_ptr<Array>& array : currentWorld->arrays) {
    if (array) array->deallocate();
  }
  delete std::exchange(currentWorld, nullptr);
}

}  // namespace adsm::ga
