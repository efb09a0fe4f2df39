// Starting MPI, and its sends and receives.
#include "libadsm/ga/mpi/held.hpp"
#include "libadsm/ga/world.hpp"

using adsm::ga::mpi::during;
using adsm::ga::mpi::Held;

namespace {

Held& attachedBuffer = *new Held;

bool isWithin(MPI_Comm part, MPI_Comm whole) {
  int isInter = 0, strangers = 0;
  PMPI_Comm_test_inter(part, &isInter);
  if (isInter != 0) return false;
  MPI_Group inner = MPI_GROUP_NULL, outer = MPI_GROUP_NULL, rest = MPI_GROUP_NULL;
  PMPI_Comm_group(part, &inner);
  PMPI_Comm_group(whole, &outer);
  PMPI_Group_difference(inner, outer, &rest);
  PMPI_Group_size(rest, &strangers);
  for (MPI_Group* group : {&inner, &outer, &rest}) PMPI_Group_free(group);
  return strangers == 0;
}

int persist(int result, const MPI_Request* request, Held& held) {
  if (result == MPI_SUCCESS) adsm::ga::mpi::keep(*request, std::move(held), true);
  return result;
}

}  // namespace

#pragma GCC visibility push(default)

// Global Arrays serves other ranks on a thread of its own. MPI may always provide more than was asked for.
int MPI_Init(int* argc, char*** argv) {
  int provided = 0;
  return PMPI_Init_thread(argc, argv, MPI_THREAD_MULTIPLE, &provided);
}

int MPI_Init_thread(int* argc, char*** argv, int, int* provided) {
  return PMPI_Init_thread(argc, argv, MPI_THREAD_MULTIPLE, provided);
}

// Programs use this in place of GA_Sync. So no put is held back past it, and a rank that waits here serves
// other nodes itself: its server thread may have to share a core with it.
int MPI_Barrier(MPI_Comm comm) {
  adsm::ga::World* world = adsm::ga::currentWorld;
  if (world == nullptr || world->node.isWholeWorld() || comm == MPI_COMM_NULL) return PMPI_Barrier(comm);
  world->post.fence();
  // All ranks of a barrier must use the same form.
  if (!isWithin(comm, world->groups.at(adsm::ga::Group::everyone).programs)) return PMPI_Barrier(comm);
  MPI_Request request = MPI_REQUEST_NULL;
  const int result = PMPI_Ibarrier(comm, &request);
  world->post.wait(request, adsm::ga::Post::Awaited::collective);
  return result;
}

// The blocking, the non-blocking and the persistent form.
#define ADSM_MPI_TRANSFER(Blocking, Immediate, Buffer, use, statusParameter, statusArgument)               \
  int MPI_##Blocking(Buffer buffer, int count, MPI_Datatype type, int peer, int tag,                       \
                     MPI_Comm comm statusParameter) {                                                      \
    return during(__func__, comm, Held().use(buffer, peer != MPI_PROC_NULL ? count : 0, type),             \
                  [&] { return PMPI_##Blocking(buffer, count, type, peer, tag, comm statusArgument); });   \
  }                                                                                                        \
  int MPI_##Immediate(Buffer buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,       \
                      MPI_Request* request) {                                                              \
    return during(                                                                                         \
        __func__, comm, Held().use(buffer, peer != MPI_PROC_NULL ? count : 0, type),                       \
        [&] { return PMPI_##Immediate(buffer, count, type, peer, tag, comm, request); }, request);         \
  }                                                                                                        \
  int MPI_##Blocking##_init(Buffer buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, \
                            MPI_Request* request) {                                                        \
    return persist(PMPI_##Blocking##_init(buffer, count, type, peer, tag, comm, request), request,         \
                   Held().use(buffer, peer != MPI_PROC_NULL ? count : 0, type));                           \
  }
#define ADSM_MPI_AND(last) , last

ADSM_MPI_TRANSFER(Send, Isend, const void*, reads, , )
ADSM_MPI_TRANSFER(Ssend, Issend, const void*, reads, , )
ADSM_MPI_TRANSFER(Bsend, Ibsend, const void*, reads, , )
ADSM_MPI_TRANSFER(Rsend, Irsend, const void*, reads, , )
ADSM_MPI_TRANSFER(Recv, Irecv, void*, writes, ADSM_MPI_AND(MPI_Status* status), ADSM_MPI_AND(status))

int MPI_Mrecv(void* buffer, int count, MPI_Datatype type, MPI_Message* message, MPI_Status* status) {
  return during(__func__, MPI_COMM_WORLD, Held().writes(buffer, count, type),
                [&] { return PMPI_Mrecv(buffer, count, type, message, status); });
}

int MPI_Imrecv(void* buffer, int count, MPI_Datatype type, MPI_Message* message, MPI_Request* request) {
  return during(
      __func__, MPI_COMM_WORLD, Held().writes(buffer, count, type),
      [&] { return PMPI_Imrecv(buffer, count, type, message, request); }, request);
}

int MPI_Sendrecv(const void* sent, int sentCount, MPI_Datatype sentType, int to, int sentTag, void* received,
                 int receivedCount, MPI_Datatype receivedType, int from, int receivedTag, MPI_Comm comm,
                 MPI_Status* status) {
  Held held;
  held.reads(sent, to != MPI_PROC_NULL ? sentCount : 0, sentType)
      .writes(received, from != MPI_PROC_NULL ? receivedCount : 0, receivedType);
  return during(__func__, comm, held, [&] {
    return PMPI_Sendrecv(sent, sentCount, sentType, to, sentTag, received, receivedCount, receivedType, from,
                         receivedTag, comm, status);
  });
}

int MPI_Sendrecv_replace(void* buffer, int count, MPI_Datatype type, int to, int sentTag, int from,
                         int receivedTag, MPI_Comm comm, MPI_Status* status) {
  return during(__func__, comm, Held().writes(buffer, count, type), [&] {
    return PMPI_Sendrecv_replace(buffer, count, type, to, sentTag, from, receivedTag, comm, status);
  });
}

int MPI_Buffer_attach(void* buffer, int bytes) {
  Held held;
  return during(__func__, MPI_COMM_WORLD, held.writes(buffer, bytes, MPI_BYTE), [&] {
    const int result = PMPI_Buffer_attach(buffer, bytes);
    if (result == MPI_SUCCESS) attachedBuffer = std::move(held);
    return result;
  });
}

int MPI_Buffer_detach(void* buffer, int* bytes) {
  const int result = PMPI_Buffer_detach(buffer, bytes);
  attachedBuffer = Held();
  return result;
}

#pragma GCC visibility pop
