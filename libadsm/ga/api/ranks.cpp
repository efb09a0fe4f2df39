// Starting and ending, process groups, synchronisation and collectives.
#include <ga-mpi.h>

#include <numeric>
#include <random>

#include "libadsm/ga/api/calls.hpp"
#include "os/process.hpp"

namespace adsm::ga {
namespace {

int debugFlag = 0;

void limitMemory(std::size_t bytes) {
  // A negative limit is none.
  world().memoryLimit = bytes > LONG_MAX ? LONG_MAX : static_cast<long>(bytes);
}

long memoryLeft() {
  const World& state = world();
  return (state.memoryLimit != LONG_MAX ? state.memoryLimit : static_cast<long>(os::memoryAndSwapBytes())) -
         state.memoryInUse;
}

void initialiseWithLimit(std::size_t bytes) {
  initialise(nullptr, nullptr, MPI_COMM_WORLD);
  limitMemory(bytes);
}

bool initialiseOn(MPI_Comm ranks) {
  if (ranks != MPI_COMM_NULL) initialise(nullptr, nullptr, ranks);
  return ranks != MPI_COMM_NULL;
}

[[noreturn]] void failWithCode(const char* message, int code) {
  std::fflush(stdout);
  std::fprintf(stderr, "adsm-ga: rank %d: %s: %s (code %d)\n",
               currentWorld != nullptr ? currentWorld->rank : 0, currentCall,
               message != nullptr ? message : "", code);
  endJob(code % 256 != 0 ? code : 1);
}

std::vector<int> firstRanks(int count) {
  std::vector<int> ranks(std::max(count, 0));
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

int createFromList(const int* ranks, int count) {
  if (count < 1) fail("a process group needs at least 1 rank, not %d", count);
  return createGroup(defaultGroup(), {required(ranks, "the list"), ranks + count});
}

int splitEvenly(int handle, int parts) {
  const Group& group = ownGroup(handle);
  if (parts < 0) fail("a process group cannot be split into %d", parts);
  return parts == 0 ? handle
                    : splitGroup(group, static_cast<int>(group.rank / divideUp(group.size(), parts)));
}

int rankInWorld(int handle, int rank) {
  groupOf(handle).requireRank(rank);
  return groupOf(handle).members[rank];
}

void maskSync(int first, int last) {
  world().syncsFirst = first != 0;
  world().syncsLast = last != 0;
}

void fence() {
  finishAllTransfers();
  world().post.fence();
}

// A mutex is two counters, the next ticket and the ticket being served, so each rank gets its turn.
bool createMutexes(int count) {
  if (count < 1) return false;
  if (world().mutexes != nullptr) fail("there are mutexes already: call GA_Destroy_mutexes first");
  Array& array = createArray();
  array.name = "mutexes";
  array.describe(2, {count, 2}, C_LONG);
  array.described.chunk = {1, 2};
  if (!array.allocate()) fail("out of memory");
  world().mutexes = &array;
  return true;
}

bool destroyMutexes() {
  if (world().mutexes == nullptr) fail("there are no mutexes");
  destroyArray(*std::exchange(world().mutexes, nullptr));
  return true;
}

Array& mutexesWith(int mutex) {
  Array* array = world().mutexes;
  if (array == nullptr) fail("there are no mutexes: call GA_Create_mutexes first");
  if (mutex < 0 || mutex >= array->whole().count[0])
    fail("there is no mutex %d: they are from 0 to %ld", mutex, array->whole().last(0));
  return *array;
}

void lock(int mutex) {
  Array& array = mutexesWith(mutex);
  const long ticket = increment(array, {mutex, 0}, 1);
  for (Patience patience; increment(array, {mutex, 1}, 0) != ticket;) patience.pause();
}

void unlock(int mutex) {
  Array& array = mutexesWith(mutex);
  fence();
  const long served = increment(array, {mutex, 1}, 1);
  if (served >= increment(array, {mutex, 0}, 0)) fail("mutex %d is not locked", mutex);
}

void* allocateBuffer(int typeCode, int count) {
  if (count < 0) fail("the count is %d, and must not be negative", count);
  void* memory = nullptr;
  check(adsmAlloc(&memory, std::max(count, 1) * elementTypeOf(typeCode).bytes));
  return memory;
}

int registerType(std::size_t bytes) {
  if (bytes < 1 || bytes > batchBytes / 2)
    fail("a type of %zu bytes must have from 1 to %ld", bytes, batchBytes / 2);
  int code = MT_LAST + 1;
  while (!world().registeredTypes.emplace(code, bytes).second) ++code;
  return code;
}

double random(int seed) {
  static std::mt19937 generator(seed);
  return std::generate_canonical<double, 53>(generator);
}

void version(int* major, int* minor, int* patch) {
  *required(major, "major") = GA_VERSION_MAJOR;
  *required(minor, "minor") = GA_VERSION_MINOR;
  *required(patch, "patch") = GA_VERSION_PATCH;
}

double secondsOfAClock() {
  static const Clock::time_point start = Clock::now();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace

// clang-format off
ADSM_GA_BOTH(void, Initialize, (void), initialise(nullptr, nullptr, MPI_COMM_WORLD))
ADSM_GA_CALL(void, GA_Initialize_args, (int* argc, char*** argv), initialise(argc, argv, MPI_COMM_WORLD))
ADSM_GA_BOTH(void, Initialize_ltd, (size_t limit), initialiseWithLimit(limit))
ADSM_GA_BOTH(int, Initialize_comm, (MPI_Comm comm), initialiseOn(comm))
ADSM_GA_BOTH(int, Initialized, (void), currentWorld != nullptr)
ADSM_GA_BOTH(void, Terminate, (void), terminate())
ADSM_GA_BOTH(void, Error, (const char* message, int code), failWithCode(message, code))
ADSM_GA_BOTH(void, Version, (int* major, int* minor, int* patch), version(major, minor, patch))
ADSM_GA_BOTH(double, Wtime, (void), secondsOfAClock())
ADSM_GA_BOTH(double, Rand, (int seed), random(seed))
ADSM_GA_BOTH(void, Set_debug, (int flag), debugFlag = flag)
ADSM_GA_BOTH(int, Get_debug, (void), debugFlag)
ADSM_GA_CALL(int, GA_Uses_fapi, (void), 0)
ADSM_GA_BOTH(int, Uses_ma, (void), 0)
ADSM_GA_BOTH(void, Set_memory_limit, (size_t limit), limitMemory(limit))
ADSM_GA_BOTH(int, Memory_limited, (void), world().memoryLimit != LONG_MAX)
ADSM_GA_BOTH(size_t, Memory_avail, (void), std::max(memoryLeft(), 0L))
ADSM_GA_BOTH(size_t, Inquire_memory, (void), world().memoryInUse)
ADSM_GA_CALL(void*, GA_Getmem, (int type, int count, int), allocateBuffer(type, count))
ADSM_GA_CALL(void, GA_Freemem, (void* memory), check(adsmFree(memory)))
ADSM_GA_CALL(void, GA_Register_stack_memory, (void* (*)(size_t, int, char*), void (*)(void*)), 0)
ADSM_GA_CALL(int, NGA_Register_type, (size_t bytes), registerType(bytes))
ADSM_GA_CALL(int, NGA_Deregister_type, (int type), world().registeredTypes.erase(type) != 0 ? 0 : -1)

ADSM_GA_BOTH(int, Nodeid, (void), defaultGroup().rank)
ADSM_GA_BOTH(int, Nnodes, (void), defaultGroup().size())
ADSM_GA_BOTH(void, List_nodeid, (int* list, int count), std::ranges::copy(firstRanks(count), required(list, "the list")))
// No rank can address another's patch, so each is a node of its own.
ADSM_GA_CALL(int, GA_Cluster_nnodes, (void), world().size())
ADSM_GA_CALL(int, GA_Cluster_nodeid, (void), world().rank)
ADSM_GA_CALL(int, GA_Cluster_nprocs, (int node), (rankInWorld(Group::everyone, node), 1))
ADSM_GA_CALL(int, GA_Cluster_procid, (int node, int), rankInWorld(Group::everyone, node))
ADSM_GA_CALL(int, GA_Cluster_proc_nodeid, (int rank), rankInWorld(Group::everyone, rank))

ADSM_GA_BOTH(int, Pgroup_create, (const int* ranks, int count), createFromList(ranks, count))
ADSM_GA_BOTH(int, Pgroup_duplicate, (int group), createGroup(ownGroup(group), firstRanks(groupOf(group).size())))
ADSM_GA_BOTH(int, Pgroup_self, (void), createGroup(defaultGroup(), {defaultGroup().rank}))
ADSM_GA_BOTH(int, Pgroup_split, (int group, int parts), splitEvenly(group, parts))
ADSM_GA_BOTH(int, Pgroup_split_irreg, (int group, int colour), splitGroup(ownGroup(group), colour))
ADSM_GA_BOTH(int, Pgroup_destroy, (int group), destroyGroup(group))
ADSM_GA_BOTH(int, Pgroup_get_world, (void), Group::everyone)
ADSM_GA_BOTH(int, Pgroup_get_mirror, (void), Group::mirror)
ADSM_GA_BOTH(int, Pgroup_get_default, (void), world().defaultGroup)
ADSM_GA_BOTH(void, Pgroup_set_default, (int group), world().defaultGroup = groupOf(group).handle)
ADSM_GA_BOTH(int, Pgroup_nnodes, (int group), groupOf(group).size())
ADSM_GA_BOTH(int, Get_pgroup_size, (int group), groupOf(group).size())
ADSM_GA_BOTH(int, Pgroup_nodeid, (int group), groupOf(group).rank)
ADSM_GA_BOTH(int, Pgroup_absolute_id, (int group, int rank), rankInWorld(group, rank))
ADSM_GA_CALL(MPI_Comm, GA_MPI_Comm, (void), groupOf(Group::everyone).programs)
ADSM_GA_CALL(MPI_Comm, GA_MPI_Comm_pgroup, (int group), groupOf(group).programs)
ADSM_GA_CALL(MPI_Comm, GA_MPI_Comm_pgroup_default, (void), defaultGroup().programs)

ADSM_GA_BOTH(void, Sync, (void), ownGroup(world().defaultGroup).sync())
ADSM_GA_BOTH(void, Pgroup_sync, (int group), ownGroup(group).sync())
ADSM_GA_BOTH(void, Mask_sync, (int first, int last), maskSync(first, last))
ADSM_GA_BOTH(void, Init_fence, (void), world())
ADSM_GA_BOTH(void, Fence, (void), fence())
ADSM_GA_BOTH(int, Create_mutexes, (int count), createMutexes(count))
ADSM_GA_BOTH(int, Destroy_mutexes, (void), destroyMutexes())
ADSM_GA_BOTH(void, Lock, (int mutex), lock(mutex))
ADSM_GA_BOTH(void, Unlock, (int mutex), unlock(mutex))

ADSM_GA_CALL(void, GA_Brdcst, (void* buffer, int bytes, int root), ownGroup(world().defaultGroup).broadcast(buffer, bytes, root))
ADSM_GA_CALL(void, GA_Pgroup_brdcst, (int group, void* buffer, int bytes, int root), ownGroup(group).broadcast(buffer, bytes, root))

#define ADSM_GA_REDUCTION(name, groupName, Value, code)                                                     \
  ADSM_GA_BOTH(void, name, (Value x[], int n, const char* op),                                              \
               ownGroup(world().defaultGroup).reduce(elementTypeOf(code).type, x, n, op))                   \
  ADSM_GA_BOTH(void, groupName, (int group, Value x[], int n, const char* op),                              \
               ownGroup(group).reduce(elementTypeOf(code).type, x, n, op))
ADSM_GA_REDUCTION(Igop, Pgroup_igop, int, C_INT)
ADSM_GA_REDUCTION(Lgop, Pgroup_lgop, long, C_LONG)
ADSM_GA_REDUCTION(Llgop, Pgroup_llgop, long long, C_LONGLONG)
ADSM_GA_REDUCTION(Fgop, Pgroup_fgop, float, C_FLOAT)
ADSM_GA_REDUCTION(Dgop, Pgroup_dgop, double, C_DBL)
ADSM_GA_REDUCTION(Cgop, Pgroup_cgop, SingleComplex, C_SCPL)
ADSM_GA_REDUCTION(Zgop, Pgroup_zgop, DoubleComplex, C_DCPL)
ADSM_GA_BOTH(void, Gop, (int type, void* x, int n, const char* op), ownGroup(world().defaultGroup).reduce(elementTypeOf(type).type, x, n, op))
ADSM_GA_BOTH(void, Pgroup_gop, (int group, int type, void* x, int n, const char* op), ownGroup(group).reduce(elementTypeOf(type).type, x, n, op))
// clang-format on

}  // namespace adsm::ga
