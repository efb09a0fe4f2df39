/* The C API of Global Arrays 5.8, on adsm. Names, constants and calling conventions are those of Global
 * Arrays.
 *
 * Indices count from 0, in C's order, and `hi` is inclusive. `g`, `a`, `b` and `c` are handles of arrays. A
 * mistake ends the job with a message. */
#ifndef ADSM_GA_H
#define ADSM_GA_H

#include <stdint.h>
#include <stdio.h>

#include "gacommon.h"
#include "typesf2c.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef Integer ga_nbhdl_t; /* of a non-blocking call */

/* Starting, ending and memory. GA_Initialize starts MPI if the program has not. */
void GA_Initialize(void);
void GA_Initialize_args(int* argc, char*** argv);
void GA_Initialize_ltd(size_t limit);
int GA_Initialized(void);
void GA_Terminate(void);
void GA_Error(const char* message, int code);
void GA_Version(int* major, int* minor, int* patch);
double GA_Wtime(void);
double GA_Rand(int seed);
void GA_Set_debug(int flag);
int GA_Get_debug(void);
int GA_Uses_fapi(void);
int GA_Uses_ma(void);
void GA_Set_memory_limit(size_t limit);
int GA_Memory_limited(void);
size_t GA_Memory_avail(void);
size_t GA_Inquire_memory(void);
void* GA_Getmem(int type, int count, int group);
void GA_Freemem(void* memory);
void GA_Register_stack_memory(void* (*allocate)(size_t, int, char*), void (*release)(void*));
int NGA_Register_type(size_t bytes);
int NGA_Deregister_type(int type);

/* Ranks, in the default group. */
int GA_Nodeid(void);
int GA_Nnodes(void);
void GA_List_nodeid(int* list, int count);
int GA_Cluster_nnodes(void);
int GA_Cluster_nodeid(void);
int GA_Cluster_nprocs(int node);
int GA_Cluster_procid(int node, int local);
int GA_Cluster_proc_nodeid(int rank);

/* Process groups. */
int GA_Pgroup_create(const int* ranks, int count);
int GA_Pgroup_duplicate(int group);
int GA_Pgroup_self(void);
int GA_Pgroup_split(int group, int parts);
int GA_Pgroup_split_irreg(int group, int colour);
int GA_Pgroup_destroy(int group);
int GA_Pgroup_get_world(void);
int GA_Pgroup_get_mirror(void);
int GA_Pgroup_get_default(void);
void GA_Pgroup_set_default(int group);
int GA_Pgroup_nnodes(int group);
int GA_Get_pgroup_size(int group);
int GA_Pgroup_nodeid(int group);
int GA_Pgroup_absolute_id(int group, int rank);

/* Synchronisation. */
void GA_Sync(void);
void GA_Pgroup_sync(int group);
void GA_Mask_sync(int first, int last);
void GA_Init_fence(void);
void GA_Fence(void);
int GA_Create_mutexes(int count);
int GA_Destroy_mutexes(void);
void GA_Lock(int mutex);
void GA_Unlock(int mutex);

/* Broadcasts. */
void GA_Brdcst(void* buffer, int bytes, int root);
void GA_Pgroup_brdcst(int group, void* buffer, int bytes, int root);

/* Reductions, in place. `op` is "+", "*", "max", "min", "absmax", "absmin", "&&", "||", "&" or "|". */
void GA_Igop(int x[], int n, const char* op);
void GA_Pgroup_igop(int group, int x[], int n, const char* op);
void GA_Lgop(long x[], int n, const char* op);
void GA_Pgroup_lgop(int group, long x[], int n, const char* op);
void GA_Llgop(long long x[], int n, const char* op);
void GA_Pgroup_llgop(int group, long long x[], int n, const char* op);
void GA_Fgop(float x[], int n, const char* op);
void GA_Pgroup_fgop(int group, float x[], int n, const char* op);
void GA_Dgop(double x[], int n, const char* op);
void GA_Pgroup_dgop(int group, double x[], int n, const char* op);
void GA_Cgop(SingleComplex x[], int n, const char* op);
void GA_Pgroup_cgop(int group, SingleComplex x[], int n, const char* op);
void GA_Zgop(DoubleComplex x[], int n, const char* op);
void GA_Pgroup_zgop(int group, DoubleComplex x[], int n, const char* op);
void GA_Gop(int type, void* x, int n, const char* op);
void GA_Pgroup_gop(int group, int type, void* x, int n, const char* op);

/* Making an array in one call. The result is its handle, or 0 if memory is short. */
int NGA_Create(int type, int ndim, const int dims[], const char* name, const int chunk[]);
int NGA_Create_config(int type, int ndim, const int dims[], const char* name, const int chunk[], int group);
int NGA_Create_irreg(int type, int ndim, const int dims[], const char* name, const int blocks[],
                     const int map[]);
int NGA_Create_irreg_config(int type, int ndim, const int dims[], const char* name, const int blocks[],
                            const int map[], int group);
int NGA_Create_ghosts(int type, int ndim, const int dims[], const int width[], const char* name,
                      const int chunk[]);
int NGA_Create_ghosts_config(int type, int ndim, const int dims[], const int width[], const char* name,
                             const int chunk[], int group);
int NGA_Create_ghosts_irreg(int type, int ndim, const int dims[], const int width[], const char* name,
                            const int blocks[], const int map[]);
int NGA_Create_ghosts_irreg_config(int type, int ndim, const int dims[], const int width[], const char* name,
                                   const int blocks[], const int map[], int group);
int GA_Duplicate(int g, const char* name);
int GA_Assemble_duplicate(int g, const char* name, void* memory); /* takes over memory from GA_Getmem */
void GA_Destroy(int g);

/* Making an array step by step. */
int GA_Create_handle(void);
void GA_Set_data(int g, int ndim, const int dims[], int type);
void GA_Set_array_name(int g, const char* name);
void GA_Set_pgroup(int g, int group);
void GA_Set_chunk(int g, const int chunk[]);
void GA_Set_ghosts(int g, const int width[]);
void GA_Set_ghost_corner_flag(int g, int flag);
void GA_Set_irreg_distr(int g, const int map[], const int blocks[]);
void GA_Set_irreg_flag(int g, int flag);
void GA_Set_block_cyclic(int g, const int block[]);
void GA_Set_block_cyclic_proc_grid(int g, const int block[], const int grid[]);
void GA_Set_tiled_proc_grid(int g, const int block[], const int grid[]);
void GA_Set_tiled_irreg_proc_grid(int g, const int map[], const int blocks[], const int grid[]);
void GA_Set_restricted(int g, const int ranks[], int count);
void GA_Set_restricted_range(int g, int first, int last);
void GA_Set_memory_dev(int g, const char* device);
int GA_Allocate(int g);
int GA_Deallocate(int g);
void GA_Set_property(int g, const char* property);
void GA_Unset_property(int g);

/* Inquiry. */
int GA_Valid_handle(int g);
int GA_Verify_handle(int g);
void GA_Check_handle(int g, const char* context);
void NGA_Inquire(int g, int* type, int* ndim, int dims[]);
char* GA_Inquire_name(int g);
void GA_Get_array_name(int g, char* name);
int GA_Ndim(int g);
int GA_Get_dimension(int g);
int GA_Get_pgroup(int g);
int GA_Has_ghosts(int g);
int GA_Is_mirrored(int g);
int GA_Compare_distr(int a, int b);
void NGA_Distribution(int g, int rank, int lo[], int hi[]);
int NGA_Locate(int g, const int index[]);
int NGA_Locate_region(int g, const int lo[], const int hi[], int map[], int ranks[]);
int NGA_Locate_nnodes(int g, const int lo[], const int hi[]);
int NGA_Locate_num_blocks(int g, const int lo[], const int hi[]);
int GA_Total_blocks(int g);
void GA_Nblock(int g, int blocks[]);
void GA_Get_block_info(int g, int blocks[], int block[]);
int GA_Uses_proc_grid(int g);
void GA_Get_proc_index(int g, int rank, int index[]);
void GA_Get_proc_grid(int g, int grid[]);
void NGA_Proc_topology(int g, int rank, int index[]);

/* One-sided access. ld[] has the extents of the buffer, from its second dimension on. */
void NGA_Get(int g, const int lo[], const int hi[], void* buffer, const int ld[]);
void NGA_Put(int g, const int lo[], const int hi[], const void* buffer, const int ld[]);
void NGA_Acc(int g, const int lo[], const int hi[], const void* buffer, const int ld[], const void* alpha);
void NGA_NbGet(int g, const int lo[], const int hi[], void* buffer, const int ld[], ga_nbhdl_t* handle);
void NGA_NbPut(int g, const int lo[], const int hi[], const void* buffer, const int ld[], ga_nbhdl_t* handle);
void NGA_NbAcc(int g, const int lo[], const int hi[], const void* buffer, const int ld[], const void* alpha,
               ga_nbhdl_t* handle);
void NGA_NbWait(ga_nbhdl_t* handle);
int NGA_NbTest(ga_nbhdl_t* handle);
void NGA_Strided_get(int g, const int lo[], const int hi[], const int skip[], void* buffer, const int ld[]);
void NGA_Strided_put(int g, const int lo[], const int hi[], const int skip[], const void* buffer,
                     const int ld[]);
void NGA_Strided_acc(int g, const int lo[], const int hi[], const int skip[], const void* buffer,
                     const int ld[], const void* alpha);
void NGA_Periodic_get(int g, const int lo[], const int hi[], void* buffer, const int ld[]);
void NGA_Periodic_put(int g, const int lo[], const int hi[], const void* buffer, const int ld[]);
void NGA_Periodic_acc(int g, const int lo[], const int hi[], const void* buffer, const int ld[],
                      const void* alpha);
void NGA_Get_field(int g, const int lo[], const int hi[], int offset, int bytes, void* buffer,
                   const int ld[]);
void NGA_Put_field(int g, const int lo[], const int hi[], int offset, int bytes, const void* buffer,
                   const int ld[]);
void NGA_Nbget_field(int g, const int lo[], const int hi[], int offset, int bytes, void* buffer,
                     const int ld[], ga_nbhdl_t* handle);
void NGA_Nbput_field(int g, const int lo[], const int hi[], int offset, int bytes, const void* buffer,
                     const int ld[], ga_nbhdl_t* handle);
void NGA_Gather(int g, void* values, int* const subscripts[], int n);
void NGA_Scatter(int g, const void* values, int* const subscripts[], int n);
void NGA_Scatter_acc(int g, const void* values, int* const subscripts[], int n, const void* alpha);
void NGA_Gather_flat(int g, void* values, const int subscripts[], int n);
void NGA_Scatter_flat(int g, const void* values, const int subscripts[], int n);
void NGA_Scatter_acc_flat(int g, const void* values, const int subscripts[], int n, const void* alpha);
void NGA_Alloc_gatscat_buf(int count);
void NGA_Free_gatscat_buf(void);
long NGA_Read_inc(int g, const int index[], long amount);

/* Direct access to this rank's elements. `pointer` is the address of a pointer, which kernels can use too. */
void NGA_Access(int g, const int lo[], const int hi[], void* pointer, int ld[]);
void NGA_Access_block(int g, int block, void* pointer, int ld[]);
void NGA_Access_block_grid(int g, const int index[], void* pointer, int ld[]);
void NGA_Access_block_segment(int g, int rank, void* pointer, int* length);
void NGA_Access_ghosts(int g, int dims[], void* pointer, int ld[]);
void NGA_Access_ghost_element(int g, void* pointer, const int index[], int ld[]);
void NGA_Release(int g, const int lo[], const int hi[]);
void NGA_Release_update(int g, const int lo[], const int hi[]);
void NGA_Release_ghost_element(int g, const int index[]);
void NGA_Release_update_ghost_element(int g, const int index[]);
void NGA_Release_block(int g, int block);
void NGA_Release_update_block(int g, int block);
void NGA_Release_block_grid(int g, const int index[]);
void NGA_Release_update_block_grid(int g, const int index[]);
void NGA_Release_block_segment(int g, int rank);
void NGA_Release_update_block_segment(int g, int rank);
void NGA_Release_ghosts(int g);
void NGA_Release_update_ghosts(int g);

/* Ghost cells. */
void GA_Update_ghosts(int g);
void NGA_Update_ghosts_nb(int g, ga_nbhdl_t* handle);
int NGA_Update_ghost_dir(int g, int dimension, int direction, int corners);
void NGA_NbGet_ghost_dir(int g, const int mask[], ga_nbhdl_t* handle);
void NGA_Get_ghost_block(int g, const int lo[], const int hi[], void* buffer, const int ld[]);

/* Arithmetic, element by element. These calls and all that follow are collective. */
void GA_Zero(int g);
void NGA_Zero_patch(int g, const int lo[], const int hi[]);
void GA_Fill(int g, const void* value);
void NGA_Fill_patch(int g, const int lo[], const int hi[], const void* value);
void GA_Randomize(int g, const void* largest);
void GA_Scale(int g, const void* factor);
void NGA_Scale_patch(int g, const int lo[], const int hi[], const void* factor);
void GA_Add_constant(int g, const void* value);
void GA_Add_constant_patch(int g, const int lo[], const int hi[], const void* value);
void GA_Abs_value(int g);
void GA_Abs_value_patch(int g, const int lo[], const int hi[]);
void GA_Recip(int g);
void GA_Recip_patch(int g, const int lo[], const int hi[]);
void GA_Copy(int from, int to);
void NGA_Copy_patch(char transpose, int a, const int alo[], const int ahi[], int b, const int blo[],
                    const int bhi[]);
void GA_Transpose(int from, int to);
void GA_Symmetrize(int g);
void GA_Add(const void* alpha, int a, const void* beta, int b, int c);
void NGA_Add_patch(const void* alpha, int a, const int alo[], const int ahi[], const void* beta, int b,
                   const int blo[], const int bhi[], int c, const int clo[], const int chi[]);
void GA_Elem_multiply(int a, int b, int c);
void GA_Elem_multiply_patch(int a, const int alo[], const int ahi[], int b, const int blo[], const int bhi[],
                            int c, const int clo[], const int chi[]);
void GA_Elem_divide(int a, int b, int c);
void GA_Elem_divide_patch(int a, const int alo[], const int ahi[], int b, const int blo[], const int bhi[],
                          int c, const int clo[], const int chi[]);
void GA_Elem_maximum(int a, int b, int c);
void GA_Elem_maximum_patch(int a, const int alo[], const int ahi[], int b, const int blo[], const int bhi[],
                           int c, const int clo[], const int chi[]);
void GA_Elem_minimum(int a, int b, int c);
void GA_Elem_minimum_patch(int a, const int alo[], const int ahi[], int b, const int blo[], const int bhi[],
                           int c, const int clo[], const int chi[]);
void GA_Median(int a, int b, int c, int m);
void GA_Median_patch(int a, const int alo[], const int ahi[], int b, const int blo[], const int bhi[], int c,
                     const int clo[], const int chi[], int m, const int mlo[], const int mhi[]);

/* Dot products, norms and extremes. */
int GA_Idot(int a, int b);
int NGA_Idot_patch(int a, char ta, const int alo[], const int ahi[], int b, char tb, const int blo[],
                   const int bhi[]);
long GA_Ldot(int a, int b);
long NGA_Ldot_patch(int a, char ta, const int alo[], const int ahi[], int b, char tb, const int blo[],
                    const int bhi[]);
long long GA_Lldot(int a, int b);
long long NGA_Lldot_patch(int a, char ta, const int alo[], const int ahi[], int b, char tb, const int blo[],
                          const int bhi[]);
float GA_Fdot(int a, int b);
float NGA_Fdot_patch(int a, char ta, const int alo[], const int ahi[], int b, char tb, const int blo[],
                     const int bhi[]);
double GA_Ddot(int a, int b);
double NGA_Ddot_patch(int a, char ta, const int alo[], const int ahi[], int b, char tb, const int blo[],
                      const int bhi[]);
SingleComplex GA_Cdot(int a, int b);
SingleComplex NGA_Cdot_patch(int a, char ta, const int alo[], const int ahi[], int b, char tb,
                             const int blo[], const int bhi[]);
DoubleComplex GA_Zdot(int a, int b);
DoubleComplex NGA_Zdot_patch(int a, char ta, const int alo[], const int ahi[], int b, char tb,
                             const int blo[], const int bhi[]);
void GA_Norm1(int g, double* sum);
void GA_Norm_infinity(int g, double* largest);
void NGA_Select_elem(int g, const char* op, void* value, int index[]);

/* Rows, columns, diagonals and mirrors. */
void GA_Scale_rows(int g, int vector);
void GA_Scale_cols(int g, int vector);
void GA_Get_diag(int g, int vector);
void GA_Set_diagonal(int g, int vector);
void GA_Add_diagonal(int g, int vector);
void GA_Zero_diagonal(int g);
void GA_Shift_diagonal(int g, const void* value);
void GA_Merge_mirrored(int g);
void NGA_Merge_distr_patch(int a, const int alo[], const int ahi[], int b, const int blo[], const int bhi[]);

/* Matrix products. */
void GA_Sgemm(char ta, char tb, int m, int n, int k, float alpha, int a, int b, float beta, int c);
void GA_Dgemm(char ta, char tb, int m, int n, int k, double alpha, int a, int b, double beta, int c);
void GA_Cgemm(char ta, char tb, int m, int n, int k, SingleComplex alpha, int a, int b, SingleComplex beta,
              int c);
void GA_Zgemm(char ta, char tb, int m, int n, int k, DoubleComplex alpha, int a, int b, DoubleComplex beta,
              int c);
void NGA_Matmul_patch(char ta, char tb, const void* alpha, const void* beta, int a, const int alo[],
                      const int ahi[], int b, const int blo[], const int bhi[], int c, const int clo[],
                      const int chi[]);
void GA_Matmul_patch(char ta, char tb, const void* alpha, const void* beta, int a, int ailo, int aihi,
                     int ajlo, int ajhi, int b, int bilo, int bihi, int bjlo, int bjhi, int c, int cilo,
                     int cihi, int cjlo, int cjhi);

/* Scans of one dimension. */
void GA_Patch_enum(int g, int lo, int hi, const void* start, const void* step);
void GA_Scan_copy(int from, int to, int mask, int lo, int hi);
void GA_Scan_add(int from, int to, int mask, int lo, int hi, int exclusive);
void GA_Pack(int from, int to, int mask, int lo, int hi, int* count);
void GA_Unpack(int from, int to, int mask, int lo, int hi, int* count);

/* Printing. */
void GA_Print(int g);
void GA_Print_file(FILE* file, int g);
void NGA_Print_patch(int g, const int lo[], const int hi[], int pretty);
void GA_Print_patch(int g, int ilo, int ihi, int jlo, int jhi, int pretty);
void GA_Print_distribution(int g);
void GA_Summarize(int verbose);
void GA_Print_stats(void);

/* Second names for calls above. */
void NGA_Initialize(void);
void NGA_Initialize_ltd(size_t limit);
int NGA_Initialized(void);
void NGA_Terminate(void);
void NGA_Error(const char* message, int code);
void NGA_Version(int* major, int* minor, int* patch);
double NGA_Wtime(void);
double NGA_Rand(int seed);
void NGA_Set_debug(int flag);
int NGA_Get_debug(void);
int NGA_Uses_ma(void);
void NGA_Set_memory_limit(size_t limit);
int NGA_Memory_limited(void);
size_t NGA_Memory_avail(void);
size_t NGA_Inquire_memory(void);
int NGA_Nodeid(void);
int NGA_Nnodes(void);
void NGA_List_nodeid(int* list, int count);
int NGA_Pgroup_create(const int* ranks, int count);
int NGA_Pgroup_duplicate(int group);
int NGA_Pgroup_self(void);
int NGA_Pgroup_split(int group, int parts);
int NGA_Pgroup_split_irreg(int group, int colour);
int NGA_Pgroup_destroy(int group);
int NGA_Pgroup_get_world(void);
int NGA_Pgroup_get_mirror(void);
int NGA_Pgroup_get_default(void);
void NGA_Pgroup_set_default(int group);
int NGA_Pgroup_nnodes(int group);
int NGA_Get_pgroup_size(int group);
int NGA_Pgroup_nodeid(int group);
int NGA_Pgroup_absolute_id(int group, int rank);
void NGA_Sync(void);
void NGA_Pgroup_sync(int group);
void NGA_Mask_sync(int first, int last);
void NGA_Init_fence(void);
void NGA_Fence(void);
int NGA_Create_mutexes(int count);
int NGA_Destroy_mutexes(void);
void NGA_Lock(int mutex);
void NGA_Unlock(int mutex);
void NGA_Igop(int x[], int n, const char* op);
void NGA_Pgroup_igop(int group, int x[], int n, const char* op);
void NGA_Lgop(long x[], int n, const char* op);
void NGA_Pgroup_lgop(int group, long x[], int n, const char* op);
void NGA_Llgop(long long x[], int n, const char* op);
void NGA_Pgroup_llgop(int group, long long x[], int n, const char* op);
void NGA_Fgop(float x[], int n, const char* op);
void NGA_Pgroup_fgop(int group, float x[], int n, const char* op);
void NGA_Dgop(double x[], int n, const char* op);
void NGA_Pgroup_dgop(int group, double x[], int n, const char* op);
void NGA_Cgop(SingleComplex x[], int n, const char* op);
void NGA_Pgroup_cgop(int group, SingleComplex x[], int n, const char* op);
void NGA_Zgop(DoubleComplex x[], int n, const char* op);
void NGA_Pgroup_zgop(int group, DoubleComplex x[], int n, const char* op);
void NGA_Gop(int type, void* x, int n, const char* op);
void NGA_Pgroup_gop(int group, int type, void* x, int n, const char* op);
int NGA_Duplicate(int g, const char* name);
void NGA_Destroy(int g);
int NGA_Create_handle(void);
void NGA_Set_data(int g, int ndim, const int dims[], int type);
void NGA_Set_array_name(int g, const char* name);
void NGA_Set_pgroup(int g, int group);
void NGA_Set_chunk(int g, const int chunk[]);
void NGA_Set_ghosts(int g, const int width[]);
void NGA_Set_ghost_corner_flag(int g, int flag);
void NGA_Set_irreg_distr(int g, const int map[], const int blocks[]);
void NGA_Set_irreg_flag(int g, int flag);
void NGA_Set_block_cyclic(int g, const int block[]);
void NGA_Set_block_cyclic_proc_grid(int g, const int block[], const int grid[]);
void NGA_Set_tiled_proc_grid(int g, const int block[], const int grid[]);
void NGA_Set_tiled_irreg_proc_grid(int g, const int map[], const int blocks[], const int grid[]);
void NGA_Set_restricted(int g, const int ranks[], int count);
void NGA_Set_restricted_range(int g, int first, int last);
void NGA_Set_memory_dev(int g, const char* device);
int NGA_Allocate(int g);
int NGA_Deallocate(int g);
void NGA_Set_property(int g, const char* property);
void NGA_Unset_property(int g);
int NGA_Valid_handle(int g);
int NGA_Verify_handle(int g);
char* NGA_Inquire_name(int g);
void NGA_Get_array_name(int g, char* name);
int NGA_Ndim(int g);
int NGA_Get_dimension(int g);
int NGA_Get_pgroup(int g);
int NGA_Has_ghosts(int g);
int NGA_Is_mirrored(int g);
int NGA_Compare_distr(int a, int b);
int NGA_Total_blocks(int g);
void NGA_Nblock(int g, int blocks[]);
void NGA_Get_block_info(int g, int blocks[], int block[]);
int NGA_Uses_proc_grid(int g);
void NGA_Get_proc_index(int g, int rank, int index[]);
void NGA_Get_proc_grid(int g, int grid[]);
void NGA_Update_ghosts(int g);
void NGA_Zero(int g);
void NGA_Fill(int g, const void* value);
void NGA_Randomize(int g, const void* largest);
void NGA_Symmetrize(int g);
void NGA_Merge_mirrored(int g);

/* The calls above, with indices of 64 bits. */
int NGA_Create64(int type, int ndim, const int64_t dims[], const char* name, const int64_t chunk[]);
int NGA_Create_config64(int type, int ndim, const int64_t dims[], const char* name, const int64_t chunk[],
                        int group);
int NGA_Create_irreg64(int type, int ndim, const int64_t dims[], const char* name, const int64_t blocks[],
                       const int64_t map[]);
int NGA_Create_irreg_config64(int type, int ndim, const int64_t dims[], const char* name,
                              const int64_t blocks[], const int64_t map[], int group);
int NGA_Create_ghosts64(int type, int ndim, const int64_t dims[], const int64_t width[], const char* name,
                        const int64_t chunk[]);
int NGA_Create_ghosts_config64(int type, int ndim, const int64_t dims[], const int64_t width[],
                               const char* name, const int64_t chunk[], int group);
int NGA_Create_ghosts_irreg64(int type, int ndim, const int64_t dims[], const int64_t width[],
                              const char* name, const int64_t blocks[], const int64_t map[]);
int NGA_Create_ghosts_irreg_config64(int type, int ndim, const int64_t dims[], const int64_t width[],
                                     const char* name, const int64_t blocks[], const int64_t map[],
                                     int group);
void GA_Set_data64(int g, int ndim, const int64_t dims[], int type);
void NGA_Set_data64(int g, int ndim, const int64_t dims[], int type);
void GA_Set_chunk64(int g, const int64_t chunk[]);
void NGA_Set_chunk64(int g, const int64_t chunk[]);
void GA_Set_ghosts64(int g, const int64_t width[]);
void NGA_Set_ghosts64(int g, const int64_t width[]);
void GA_Set_irreg_distr64(int g, const int64_t map[], const int64_t blocks[]);
void NGA_Set_irreg_distr64(int g, const int64_t map[], const int64_t blocks[]);
void GA_Set_block_cyclic64(int g, const int64_t block[]);
void NGA_Set_block_cyclic64(int g, const int64_t block[]);
void GA_Set_block_cyclic_proc_grid64(int g, const int64_t block[], const int64_t grid[]);
void NGA_Set_block_cyclic_proc_grid64(int g, const int64_t block[], const int64_t grid[]);
void GA_Set_tiled_proc_grid64(int g, const int64_t block[], const int64_t grid[]);
void NGA_Set_tiled_proc_grid64(int g, const int64_t block[], const int64_t grid[]);
void GA_Set_tiled_irreg_proc_grid64(int g, const int64_t map[], const int64_t blocks[], const int64_t grid[]);
void NGA_Set_tiled_irreg_proc_grid64(int g, const int64_t map[], const int64_t blocks[],
                                     const int64_t grid[]);
void NGA_Inquire64(int g, int* type, int* ndim, int64_t dims[]);
void NGA_Distribution64(int g, int rank, int64_t lo[], int64_t hi[]);
int NGA_Locate64(int g, const int64_t index[]);
int NGA_Locate_region64(int g, const int64_t lo[], const int64_t hi[], int64_t map[], int ranks[]);
int NGA_Locate_nnodes64(int g, const int64_t lo[], const int64_t hi[]);
void NGA_Get64(int g, const int64_t lo[], const int64_t hi[], void* buffer, const int64_t ld[]);
void NGA_Put64(int g, const int64_t lo[], const int64_t hi[], const void* buffer, const int64_t ld[]);
void NGA_Acc64(int g, const int64_t lo[], const int64_t hi[], const void* buffer, const int64_t ld[],
               const void* alpha);
void NGA_NbGet64(int g, const int64_t lo[], const int64_t hi[], void* buffer, const int64_t ld[],
                 ga_nbhdl_t* handle);
void NGA_NbPut64(int g, const int64_t lo[], const int64_t hi[], const void* buffer, const int64_t ld[],
                 ga_nbhdl_t* handle);
void NGA_NbAcc64(int g, const int64_t lo[], const int64_t hi[], const void* buffer, const int64_t ld[],
                 const void* alpha, ga_nbhdl_t* handle);
void NGA_Strided_get64(int g, const int64_t lo[], const int64_t hi[], const int64_t skip[], void* buffer,
                       const int64_t ld[]);
void NGA_Strided_put64(int g, const int64_t lo[], const int64_t hi[], const int64_t skip[],
                       const void* buffer, const int64_t ld[]);
void NGA_Strided_acc64(int g, const int64_t lo[], const int64_t hi[], const int64_t skip[],
                       const void* buffer, const int64_t ld[], const void* alpha);
void NGA_Periodic_get64(int g, const int64_t lo[], const int64_t hi[], void* buffer, const int64_t ld[]);
void NGA_Periodic_put64(int g, const int64_t lo[], const int64_t hi[], const void* buffer,
                        const int64_t ld[]);
void NGA_Periodic_acc64(int g, const int64_t lo[], const int64_t hi[], const void* buffer, const int64_t ld[],
                        const void* alpha);
void NGA_Gather64(int g, void* values, int64_t* const subscripts[], int64_t n);
void NGA_Scatter64(int g, const void* values, int64_t* const subscripts[], int64_t n);
void NGA_Scatter_acc64(int g, const void* values, int64_t* const subscripts[], int64_t n, const void* alpha);
void NGA_Gather_flat64(int g, void* values, const int64_t subscripts[], int64_t n);
void NGA_Scatter_flat64(int g, const void* values, const int64_t subscripts[], int64_t n);
void NGA_Scatter_acc_flat64(int g, const void* values, const int64_t subscripts[], int64_t n,
                            const void* alpha);
long NGA_Read_inc64(int g, const int64_t index[], long amount);
void NGA_Access64(int g, const int64_t lo[], const int64_t hi[], void* pointer, int64_t ld[]);
void NGA_Access_block64(int g, int64_t block, void* pointer, int64_t ld[]);
void NGA_Access_block_grid64(int g, const int64_t index[], void* pointer, int64_t ld[]);
void NGA_Access_block_segment64(int g, int rank, void* pointer, int64_t* length);
void NGA_Access_ghosts64(int g, int64_t dims[], void* pointer, int64_t ld[]);
void NGA_Access_ghost_element64(int g, void* pointer, const int64_t index[], int64_t ld[]);
void NGA_Release64(int g, const int64_t lo[], const int64_t hi[]);
void NGA_Release_update64(int g, const int64_t lo[], const int64_t hi[]);
void NGA_Release_ghost_element64(int g, const int64_t index[]);
void NGA_Release_update_ghost_element64(int g, const int64_t index[]);
void NGA_NbGet_ghost_dir64(int g, const int64_t mask[], ga_nbhdl_t* handle);
void NGA_Get_ghost_block64(int g, const int64_t lo[], const int64_t hi[], void* buffer, const int64_t ld[]);
void NGA_Zero_patch64(int g, const int64_t lo[], const int64_t hi[]);
void NGA_Fill_patch64(int g, const int64_t lo[], const int64_t hi[], const void* value);
void NGA_Scale_patch64(int g, const int64_t lo[], const int64_t hi[], const void* factor);
void GA_Add_constant_patch64(int g, const int64_t lo[], const int64_t hi[], const void* value);
void GA_Abs_value_patch64(int g, const int64_t lo[], const int64_t hi[]);
void GA_Recip_patch64(int g, const int64_t lo[], const int64_t hi[]);
void NGA_Copy_patch64(char transpose, int a, const int64_t alo[], const int64_t ahi[], int b,
                      const int64_t blo[], const int64_t bhi[]);
void NGA_Add_patch64(const void* alpha, int a, const int64_t alo[], const int64_t ahi[], const void* beta,
                     int b, const int64_t blo[], const int64_t bhi[], int c, const int64_t clo[],
                     const int64_t chi[]);
void GA_Elem_multiply_patch64(int a, const int64_t alo[], const int64_t ahi[], int b, const int64_t blo[],
                              const int64_t bhi[], int c, const int64_t clo[], const int64_t chi[]);
void GA_Elem_divide_patch64(int a, const int64_t alo[], const int64_t ahi[], int b, const int64_t blo[],
                            const int64_t bhi[], int c, const int64_t clo[], const int64_t chi[]);
void GA_Elem_maximum_patch64(int a, const int64_t alo[], const int64_t ahi[], int b, const int64_t blo[],
                             const int64_t bhi[], int c, const int64_t clo[], const int64_t chi[]);
void GA_Elem_minimum_patch64(int a, const int64_t alo[], const int64_t ahi[], int b, const int64_t blo[],
                             const int64_t bhi[], int c, const int64_t clo[], const int64_t chi[]);
void GA_Median_patch64(int a, const int64_t alo[], const int64_t ahi[], int b, const int64_t blo[],
                       const int64_t bhi[], int c, const int64_t clo[], const int64_t chi[], int m,
                       const int64_t mlo[], const int64_t mhi[]);
int NGA_Idot_patch64(int a, char ta, const int64_t alo[], const int64_t ahi[], int b, char tb,
                     const int64_t blo[], const int64_t bhi[]);
long NGA_Ldot_patch64(int a, char ta, const int64_t alo[], const int64_t ahi[], int b, char tb,
                      const int64_t blo[], const int64_t bhi[]);
long long NGA_Lldot_patch64(int a, char ta, const int64_t alo[], const int64_t ahi[], int b, char tb,
                            const int64_t blo[], const int64_t bhi[]);
float NGA_Fdot_patch64(int a, char ta, const int64_t alo[], const int64_t ahi[], int b, char tb,
                       const int64_t blo[], const int64_t bhi[]);
double NGA_Ddot_patch64(int a, char ta, const int64_t alo[], const int64_t ahi[], int b, char tb,
                        const int64_t blo[], const int64_t bhi[]);
SingleComplex NGA_Cdot_patch64(int a, char ta, const int64_t alo[], const int64_t ahi[], int b, char tb,
                               const int64_t blo[], const int64_t bhi[]);
DoubleComplex NGA_Zdot_patch64(int a, char ta, const int64_t alo[], const int64_t ahi[], int b, char tb,
                               const int64_t blo[], const int64_t bhi[]);
void NGA_Select_elem64(int g, const char* op, void* value, int64_t index[]);
void NGA_Merge_distr_patch64(int a, const int64_t alo[], const int64_t ahi[], int b, const int64_t blo[],
                             const int64_t bhi[]);
void GA_Sgemm64(char ta, char tb, int64_t m, int64_t n, int64_t k, float alpha, int a, int b, float beta,
                int c);
void GA_Dgemm64(char ta, char tb, int64_t m, int64_t n, int64_t k, double alpha, int a, int b, double beta,
                int c);
void GA_Cgemm64(char ta, char tb, int64_t m, int64_t n, int64_t k, SingleComplex alpha, int a, int b,
                SingleComplex beta, int c);
void GA_Zgemm64(char ta, char tb, int64_t m, int64_t n, int64_t k, DoubleComplex alpha, int a, int b,
                DoubleComplex beta, int c);
void NGA_Matmul_patch64(char ta, char tb, const void* alpha, const void* beta, int a, const int64_t alo[],
                        const int64_t ahi[], int b, const int64_t blo[], const int64_t bhi[], int c,
                        const int64_t clo[], const int64_t chi[]);
void GA_Matmul_patch64(char ta, char tb, const void* alpha, const void* beta, int a, int64_t ailo,
                       int64_t aihi, int64_t ajlo, int64_t ajhi, int b, int64_t bilo, int64_t bihi,
                       int64_t bjlo, int64_t bjhi, int c, int64_t cilo, int64_t cihi, int64_t cjlo,
                       int64_t cjhi);
void GA_Patch_enum64(int g, int64_t lo, int64_t hi, const void* start, const void* step);
void GA_Scan_copy64(int from, int to, int mask, int64_t lo, int64_t hi);
void GA_Scan_add64(int from, int to, int mask, int64_t lo, int64_t hi, int exclusive);
void GA_Pack64(int from, int to, int mask, int64_t lo, int64_t hi, int64_t* count);
void GA_Unpack64(int from, int to, int mask, int64_t lo, int64_t hi, int64_t* count);
void NGA_Print_patch64(int g, const int64_t lo[], const int64_t hi[], int pretty);

/* Not offered: these link, and end the job if they are called. */
void GA_Lu_solve(char transpose, int a, int b);
int GA_Llt_solve(int a, int b);
int GA_Solve(int a, int b);
int GA_Spd_invert(int a);
void GA_Diag(int a, int s, int v, void* values);
void GA_Diag_reuse(int reuse, int a, int s, int v, void* values);
void GA_Diag_seq(int a, int s, int v, void* values);
void GA_Diag_std(int a, int v, void* values);
void GA_Diag_std_seq(int a, int v, void* values);
void GA_Step_max(int a, int b, void* step);
void GA_Step_bound_info(int x, int v, int l, int u, void* least, void* wolfe, void* most);
void GA_Step_max_patch(int a, const int alo[], const int ahi[], int b, const int blo[], const int bhi[],
                       void* step);
void GA_Step_bound_info_patch(int x, const int xlo[], const int xhi[], int v, const int vlo[],
                              const int vhi[], int l, const int llo[], const int lhi[], int u,
                              const int ulo[], const int uhi[], void* least, void* wolfe, void* most);
void GA_Step_max_patch64(int a, const int64_t alo[], const int64_t ahi[], int b, const int64_t blo[],
                         const int64_t bhi[], void* step);
void GA_Step_bound_info_patch64(int x, const int64_t xlo[], const int64_t xhi[], int v, const int64_t vlo[],
                                const int64_t vhi[], int l, const int64_t llo[], const int64_t lhi[], int u,
                                const int64_t ulo[], const int64_t uhi[], void* least, void* wolfe,
                                void* most);
int GA_Overlay(int g, int parent);
int NGA_Overlay(int g, int parent);

#ifdef __cplusplus
}
#endif

#endif
