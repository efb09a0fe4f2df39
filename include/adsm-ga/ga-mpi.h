/* The calls of Global Arrays that take or give MPI's communicators. */
#ifndef ADSM_GA_MPI_H
#define ADSM_GA_MPI_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

int GA_Initialize_comm(MPI_Comm comm);
int NGA_Initialize_comm(MPI_Comm comm);
MPI_Comm GA_MPI_Comm(void);
MPI_Comm GA_MPI_Comm_pgroup(int group);
MPI_Comm GA_MPI_Comm_pgroup_default(void);

#ifdef __cplusplus
}
#endif

#endif
