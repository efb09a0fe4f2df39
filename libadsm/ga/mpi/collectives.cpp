// Each collective in its blocking and non-blocking form. Only the buffers that count on this rank are held.
#include <numeric>

#include "libadsm/ga/mpi/held.hpp"

namespace adsm::ga::mpi {
namespace {

constexpr adsmAccess_t in = adsmAccessRead, out = adsmAccessReadWrite;

// This rank's part in a collective, and the buffers that follow from it.
class Part : public Held {
 public:
  explicit Part(MPI_Comm communicator) : communicator_(communicator) {
    PMPI_Comm_test_inter(communicator, &isInter_);
    PMPI_Comm_rank(communicator, &rank);
    PMPI_Comm_size(communicator, &size);
    peers = size;
    if (isInter_ != 0) PMPI_Comm_remote_size(communicator, &peers);
  }

  // 1 or 0, to multiply a count by.
  int isRoot(int root) const { return (isInter_ != 0 ? root == MPI_ROOT : root == rank) ? 1 : 0; }
  int isLeaf(int root) const { return root >= 0 ? 1 : 0; }  // within one group, the root is one too

  int neighbours(bool sources) const {
    int topology = MPI_UNDEFINED, from = 0, to = 0, isWeighted = 0;
    PMPI_Topo_test(communicator_, &topology);
    if (topology == MPI_CART) PMPI_Cartdim_get(communicator_, &from);
    if (topology == MPI_GRAPH) PMPI_Graph_neighbors_count(communicator_, rank, &from);
    if (topology == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(communicator_, &from, &to, &isWeighted);
    return topology == MPI_CART ? 2 * from : topology == MPI_GRAPH || sources ? from : to;
  }

  // For the `w` forms.
  template <typename Offset>
  void addEach(const void* buffer, int parts, const int* counts, const Offset* offsets,
               const MPI_Datatype* types, adsmAccess_t access) {
    if (buffer == MPI_IN_PLACE || counts == nullptr || offsets == nullptr || types == nullptr) return;
    for (int part = 0; part < parts; ++part) add(buffer, offsets[part], counts[part], types[part], access);
  }

  void scatterSums(const void* from, void* to, long all, long own, MPI_Datatype type) {
    reads(from, all, type).writes(to, from == MPI_IN_PLACE ? all : own, type);
  }

  int rank = 0, size = 0, peers = 0;

 private:
  MPI_Comm communicator_;
  int isInter_ = 0;
};

template <typename Describe, typename Call>
int collective(const char* name, MPI_Comm communicator, const Describe& describe, const Call& call,
               const MPI_Request* request) {
  if (communicator == MPI_COMM_NULL || adsmMayBeShared(nullptr, SIZE_MAX) == 0) return call();
  Part part(communicator);
  describe(part);
  return during(name, communicator, part, call, request);
}

}  // namespace
}  // namespace adsm::ga::mpi

using namespace adsm::ga::mpi;
using Type = MPI_Datatype;

#define ADSM_MPI_BARE(...) __VA_ARGS__
#define ADSM_MPI_COLLECTIVE(Blocking, Immediate, parameters, arguments, ...)                \
  int MPI_##Blocking(ADSM_MPI_BARE parameters, MPI_Comm comm) {                             \
    return collective(                                                                      \
        __func__, comm, [&](Part& p) { __VA_ARGS__; },                                      \
        [&] { return PMPI_##Blocking(ADSM_MPI_BARE arguments, comm); }, nullptr);           \
  }                                                                                         \
  int MPI_##Immediate(ADSM_MPI_BARE parameters, MPI_Comm comm, MPI_Request* request) {      \
    return collective(                                                                      \
        __func__, comm, [&](Part& p) { __VA_ARGS__; },                                      \
        [&] { return PMPI_##Immediate(ADSM_MPI_BARE arguments, comm, request); }, request); \
  }

#pragma GCC visibility push(default)

// s is what is sent and r what is received; n is a count, d a displacement and t a type.
// clang-format off
ADSM_MPI_COLLECTIVE(Bcast, Ibcast, (void* b, int n, Type t, int root), (b, n, t, root),
  p.add(b, 0, root != MPI_PROC_NULL ? n : 0, t, p.isRoot(root) != 0 ? in : out))
ADSM_MPI_COLLECTIVE(Gather, Igather, (const void* s, int sn, Type st, void* r, int rn, Type rt, int root),
  (s, sn, st, r, rn, rt, root),
  p.reads(s, sn * p.isLeaf(root), st).writes(r, long{rn} * p.peers * p.isRoot(root), rt))
ADSM_MPI_COLLECTIVE(Gatherv, Igatherv,
  (const void* s, int sn, Type st, void* r, const int rn[], const int rd[], Type rt, int root),
  (s, sn, st, r, rn, rd, rt, root),
  p.reads(s, sn * p.isLeaf(root), st).add(r, p.peers * p.isRoot(root), rn, rd, rt, out))
ADSM_MPI_COLLECTIVE(Scatter, Iscatter, (const void* s, int sn, Type st, void* r, int rn, Type rt, int root),
  (s, sn, st, r, rn, rt, root),
  p.reads(s, long{sn} * p.peers * p.isRoot(root), st).writes(r, rn * p.isLeaf(root), rt))
ADSM_MPI_COLLECTIVE(Scatterv, Iscatterv,
  (const void* s, const int sn[], const int sd[], Type st, void* r, int rn, Type rt, int root),
  (s, sn, sd, st, r, rn, rt, root),
  p.add(s, p.peers * p.isRoot(root), sn, sd, st, in).writes(r, rn * p.isLeaf(root), rt))
ADSM_MPI_COLLECTIVE(Allgather, Iallgather, (const void* s, int sn, Type st, void* r, int rn, Type rt),
  (s, sn, st, r, rn, rt), p.reads(s, sn, st).writes(r, long{rn} * p.peers, rt))
ADSM_MPI_COLLECTIVE(Allgatherv, Iallgatherv,
  (const void* s, int sn, Type st, void* r, const int rn[], const int rd[], Type rt),
  (s, sn, st, r, rn, rd, rt), p.reads(s, sn, st).add(r, p.peers, rn, rd, rt, out))
ADSM_MPI_COLLECTIVE(Alltoall, Ialltoall, (const void* s, int sn, Type st, void* r, int rn, Type rt),
  (s, sn, st, r, rn, rt), p.reads(s, long{sn} * p.peers, st).writes(r, long{rn} * p.peers, rt))
ADSM_MPI_COLLECTIVE(Alltoallv, Ialltoallv,
  (const void* s, const int sn[], const int sd[], Type st, void* r, const int rn[], const int rd[], Type rt),
  (s, sn, sd, st, r, rn, rd, rt), p.add(s, p.peers, sn, sd, st, in).add(r, p.peers, rn, rd, rt, out))
ADSM_MPI_COLLECTIVE(Alltoallw, Ialltoallw,
  (const void* s, const int sn[], const int sd[], const Type st[], void* r, const int rn[], const int rd[],
   const Type rt[]),
  (s, sn, sd, st, r, rn, rd, rt), p.addEach(s, p.peers, sn, sd, st, in), p.addEach(r, p.peers, rn, rd, rt, out))

ADSM_MPI_COLLECTIVE(Reduce, Ireduce, (const void* s, void* r, int n, Type t, MPI_Op op, int root),
  (s, r, n, t, op, root), p.reads(s, n * p.isLeaf(root), t).writes(r, n * p.isRoot(root), t))
ADSM_MPI_COLLECTIVE(Allreduce, Iallreduce, (const void* s, void* r, int n, Type t, MPI_Op op),
  (s, r, n, t, op), p.reads(s, n, t).writes(r, n, t))
ADSM_MPI_COLLECTIVE(Scan, Iscan, (const void* s, void* r, int n, Type t, MPI_Op op),
  (s, r, n, t, op), p.reads(s, n, t).writes(r, n, t))
ADSM_MPI_COLLECTIVE(Exscan, Iexscan, (const void* s, void* r, int n, Type t, MPI_Op op),
  (s, r, n, t, op), p.reads(s, n, t).writes(r, n, t))
ADSM_MPI_COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block,
  (const void* s, void* r, int n, Type t, MPI_Op op),
  (s, r, n, t, op), p.scatterSums(s, r, long{n} * p.size, n, t))
ADSM_MPI_COLLECTIVE(Reduce_scatter, Ireduce_scatter, (const void* s, void* r, const int n[], Type t, MPI_Op op),
  (s, r, n, t, op), if (n != nullptr) p.scatterSums(s, r, std::reduce(n, n + p.size, 0L), n[p.rank], t))

ADSM_MPI_COLLECTIVE(Neighbor_allgather, Ineighbor_allgather,
  (const void* s, int sn, Type st, void* r, int rn, Type rt),
  (s, sn, st, r, rn, rt), p.reads(s, sn, st).writes(r, long{rn} * p.neighbours(true), rt))
ADSM_MPI_COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv,
  (const void* s, int sn, Type st, void* r, const int rn[], const int rd[], Type rt),
  (s, sn, st, r, rn, rd, rt), p.reads(s, sn, st).add(r, p.neighbours(true), rn, rd, rt, out))
ADSM_MPI_COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall,
  (const void* s, int sn, Type st, void* r, int rn, Type rt), (s, sn, st, r, rn, rt),
  p.reads(s, long{sn} * p.neighbours(false), st).writes(r, long{rn} * p.neighbours(true), rt))
ADSM_MPI_COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv,
  (const void* s, const int sn[], const int sd[], Type st, void* r, const int rn[], const int rd[], Type rt),
  (s, sn, sd, st, r, rn, rd, rt),
  p.add(s, p.neighbours(false), sn, sd, st, in).add(r, p.neighbours(true), rn, rd, rt, out))
ADSM_MPI_COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw,
  (const void* s, const int sn[], const MPI_Aint sd[], const Type st[], void* r, const int rn[],
   const MPI_Aint rd[], const Type rt[]),
  (s, sn, sd, st, r, rn, rd, rt),
  p.addEach(s, p.neighbours(false), sn, sd, st, in), p.addEach(r, p.neighbours(true), rn, rd, rt, out))
// clang-format on

#pragma GCC visibility pop
