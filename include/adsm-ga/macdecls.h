/* MA, the allocator that comes with Global Arrays. Global arrays themselves do not use it. */
#ifndef ADSM_MACDECLS_H
#define ADSM_MACDECLS_H

#include "macommon.h"
#include "matypes.h"

#define MT_CHAR MT_C_CHAR
#define MT_INT MT_C_INT
#define MT_LONGINT MT_C_LONGINT
#define MT_LONGLONG MT_C_LONGLONG
#define MT_REAL MT_C_FLOAT
#define MT_DBL MT_C_DBL
#define MT_LDBL MT_C_LDBL
#define MT_SCPL MT_C_SCPL
#define MT_DCPL MT_C_DCPL
#define MT_LDCPL MT_C_LDCPL
#define MT_C_FIRST MT_CHAR
#define MT_C_LAST MT_LDCPL

#ifdef __cplusplus
extern "C" {
#endif

Boolean MA_init(Integer type, Integer stackSize, Integer heapSize);
Boolean MA_initialized(void);
Boolean MA_allocate_heap(Integer type, Integer count, const char* name, Integer* handle);
Boolean MA_alloc_get(Integer type, Integer count, const char* name, Integer* handle, MA_AccessIndex* index);
Boolean MA_free_heap(Integer handle);
Boolean MA_free_heap_piece(Integer handle, Integer count);
Boolean MA_push_stack(Integer type, Integer count, const char* name, Integer* handle);
Boolean MA_push_get(Integer type, Integer count, const char* name, Integer* handle, MA_AccessIndex* index);
Boolean MA_pop_stack(Integer handle);
Boolean MA_chop_stack(Integer handle);
Boolean MA_get_index(Integer handle, MA_AccessIndex* index);
Boolean MA_get_pointer(Integer handle, void* pointer);
Pointer MA_get_mbase(Integer type);
Boolean MA_init_memhandle_iterator(Integer* iterator);
Boolean MA_get_next_memhandle(Integer* iterator, Integer* handle);
Integer MA_inquire_avail(Integer type);
Integer MA_inquire_heap(Integer type);
Integer MA_inquire_heap_check_stack(Integer type);
Integer MA_inquire_heap_no_partition(Integer type);
Integer MA_inquire_stack(Integer type);
Integer MA_inquire_stack_check_heap(Integer type);
Integer MA_inquire_stack_no_partition(Integer type);
Integer MA_sizeof(Integer type, Integer count, Integer inType);
Integer MA_sizeof_overhead(Integer type);
Boolean MA_set_hard_fail(Boolean value);
Boolean MA_set_error_print(Boolean value);
void MA_set_error_callback(void (*callback)(void));
Boolean MA_set_numalign(Integer power);
Boolean MA_get_numalign(Integer* power);
void MA_print_stats(Boolean routines);
void MA_summarize_allocated_blocks(void);
Boolean MA_set_auto_verify(Boolean value);
Boolean MA_verify_allocator_stuff(void);
void MA_trace(Boolean flag);

/* A block's index counts from the array of its type. */
extern char ma_cb_char[];
extern int ma_cb_int[];
extern long ma_cb_long[];
extern long long ma_cb_longlong[];
extern float ma_cb_float[];
extern double ma_cb_dbl[];
extern MA_LongDouble ma_cb_ldbl[];
extern MA_SingleComplex ma_cb_scpl[];
extern MA_DoubleComplex ma_cb_dcpl[];
extern MA_LongDoubleComplex ma_cb_ldcpl[];

#ifdef __cplusplus
}
#endif

#endif
