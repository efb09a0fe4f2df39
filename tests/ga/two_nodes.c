/* Preloaded, this makes each two ranks of one machine a node. */
#include <mpi.h>

__attribute__((visibility("default"))) int PMPI_Comm_split_type(MPI_Comm comm, int type, int key,
                                                                MPI_Info info, MPI_Comm* node) {
  (void)type;
  (void)info;
  int rank = 0;
  PMPI_Comm_rank(comm, &rank);
  return PMPI_Comm_split(comm, rank / 2, key, node);
}
