/* adsm: one pointer per array and one big GPU.
 *
 * Any thread may call any function. A failure returns a code, and adsmGetErrorString says what caused it. */
#ifndef ADSM_ADSM_H
#define ADSM_ADSM_H

#include <stddef.h>
#include <stdint.h>

#define ADSM_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  adsmSuccess = 0,
  adsmErrorInvalidValue = 1,   /* a bad argument */
  adsmErrorOutOfMemory = 2,    /* on the host or on a device */
  adsmErrorInvalidSetting = 3, /* a bad ADSM_ variable, or a plug-in that does not load */
  adsmErrorDriver = 4,         /* the driver is missing or has failed */
  adsmErrorInvalidLaunch = 5,  /* a grid, block or shared memory size past the limits */
  adsmErrorInvalidKernel = 6,  /* not a kernel, or no kernel of that name */
  adsmErrorNoPtx = 7,          /* the kernel was built without PTX */
  adsmErrorInvalidModule = 8,  /* a file that cannot be read, or PTX that cannot be run */
  adsmErrorInvalidHandle = 9,  /* not a live stream, event or module */
  adsmErrorNotReady = 10,      /* from a query: work is still running */
  adsmErrorNotSupported = 11,
  /* After one of these, all later work fails, and data that only a device held is lost. */
  adsmErrorIllegalAddress = 12,
  adsmErrorKernelFailed = 13 /* a trap, a failed assertion, a misaligned address... */
} adsmError_t;

typedef struct {
  unsigned x, y, z;
} adsmDim3;
typedef struct CUstream_st* adsmStream_t; /* the same type as cudaStream_t; NULL is the default stream */
typedef struct CUevent_st* adsmEvent_t;   /* the same type as cudaEvent_t */
typedef struct adsmModule* adsmModule_t;

/* The full message, if `error` is this thread's latest failure; else what the code means. Never NULL. The
 * text stays valid until this thread's next failure. */
ADSM_API const char* adsmGetErrorString(adsmError_t error);

/* Shared memory. adsmAlloc's reads as zero, and starts on a page of its own. */
ADSM_API adsmError_t adsmAlloc(void** ptr, size_t bytes);
ADSM_API adsmError_t adsmFree(void* ptr); /* also frees the adsmMalloc family; NULL is fine */
ADSM_API void* adsmMalloc(size_t bytes);
ADSM_API void* adsmCalloc(size_t count, size_t bytes);
ADSM_API void* adsmRealloc(void* ptr, size_t bytes);
ADSM_API void* adsmAlignedAlloc(size_t alignment, size_t bytes);

/* `kernel` is a __global__ function's address or a handle from adsmModuleGetKernel. args[i] points at
 * argument i. The launch is asynchronous; a host access to its data waits for it. */
ADSM_API adsmError_t adsmLaunch(const void* kernel, adsmDim3 grid, adsmDim3 block, void** args,
                                size_t sharedBytes, adsmStream_t stream);
ADSM_API adsmError_t adsmSync(void);

/* Kernels from a PTX or fat binary file. A module stays loaded until the process ends. */
ADSM_API adsmError_t adsmModuleLoad(adsmModule_t* module, const char* path);
ADSM_API adsmError_t adsmModuleGetKernel(const void** kernel, adsmModule_t module, const char* name);
/* A __device__ or __constant__ variable, as shared memory. `bytes` may be NULL. */
ADSM_API adsmError_t adsmModuleGetVariable(void** ptr, size_t* bytes, adsmModule_t module, const char* name);

/* Streams and events order work as CUDA's do. */
ADSM_API adsmError_t adsmStreamCreate(adsmStream_t* stream);
ADSM_API adsmError_t adsmStreamDestroy(adsmStream_t stream);
ADSM_API adsmError_t adsmStreamSync(adsmStream_t stream);
ADSM_API adsmError_t adsmStreamQuery(adsmStream_t stream);
ADSM_API adsmError_t adsmStreamWaitEvent(adsmStream_t stream, adsmEvent_t event);
/* Runs `function` on a thread of the runtime once the stream's work is done. It may touch shared memory, and
 * must not launch or wait. A launch behind it waits for it, in its caller. */
ADSM_API adsmError_t adsmLaunchHostFunc(adsmStream_t stream, void (*function)(void* user), void* user);
ADSM_API adsmError_t adsmEventCreate(adsmEvent_t* event);
ADSM_API adsmError_t adsmEventDestroy(adsmEvent_t event);
ADSM_API adsmError_t adsmEventRecord(adsmEvent_t event, adsmStream_t stream);
ADSM_API adsmError_t adsmEventSync(adsmEvent_t event);
ADSM_API adsmError_t adsmEventElapsedTime(float* milliseconds, adsmEvent_t start, adsmEvent_t end);

typedef enum { adsmAccessRead = 1, adsmAccessWrite = 2, adsmAccessReadWrite = 3 } adsmAccess_t;

/* A scope in which code that adsm cannot rewrite (cuBLAS, a kernel with no PTX) uses shared memory. Begin
 * makes the range resident on the first device, in stream order, and gives its device address. Queue the
 * foreign work on the same stream, then call End with the same `ptr`. Nothing else may use the range in
 * between. */
ADSM_API adsmError_t adsmDeviceAccessBegin(void** devicePtr, const void* ptr, size_t bytes,
                                           adsmAccess_t access, adsmStream_t stream);
ADSM_API adsmError_t adsmDeviceAccessEnd(const void* ptr);

/* A scope in which code that cannot take a page fault (a raw system call, io_uring, MPI, the CUDA driver)
 * uses shared memory through its ordinary pointer. Begin waits for the kernels that use the range, and brings
 * it to the host; call End with the same `ptr`. Kernels may use other bytes meanwhile, but a launch that may
 * touch the range's pages is synchronous. libc's own I/O needs no scope. */
ADSM_API adsmError_t adsmHostAccessBegin(const void* ptr, size_t bytes, adsmAccess_t access);
ADSM_API adsmError_t adsmHostAccessEnd(const void* ptr);

/* From here to adsmShareDevices, the calls are for communication libraries such as adsm-ga. */

/* 0 if no byte of the range can be shared memory. It takes no lock, and does not start adsm. */
ADSM_API int adsmMayBeShared(const void* ptr, size_t bytes);

/* Copy between spans of any memory and a buffer of ordinary memory that holds them one after another. Only
 * those bytes cross the bus, and no page opens. Read waits for the kernels that may write them; what Write
 * replaces is not fetched, and goes to a device when a kernel needs it. */
typedef struct {
  void* ptr;
  size_t bytes;
} adsmSpan;
ADSM_API adsmError_t adsmHostRead(void* packed, const adsmSpan* spans, size_t count);
ADSM_API adsmError_t adsmHostWrite(const adsmSpan* spans, size_t count, const void* packed);

/* Export describes the host's copy of the adsmAlloc allocation that holds `ptr`. With the handle, any process
 * of this machine and user can import a view of it, from its first byte. A view never faults, and may be used
 * only as a loan allows. */
typedef struct {
  uint64_t opaque[6];
} adsmMemoryHandle;
ADSM_API adsmError_t adsmExport(adsmMemoryHandle* handle, const void* ptr);
ADSM_API adsmError_t adsmImport(void** view, const adsmMemoryHandle* handle);
ADSM_API adsmError_t adsmImportClose(void* view, const adsmMemoryHandle* handle);

/* Lends the allocation to its views as far as that needs no copy: with adsmAccessRead if the host holds all
 * of it, and adsmAccessReadWrite if no device holds any. `change` is told of the loan, if there is one. It is
 * called with 0 when a device needs the memory, it is freed, or adsmLend is given NULL. It must then wait
 * until no view is in use, and return whether any may have written.
 *
 * `change` runs inside adsm, on any thread. Neither it nor what it waits for may call adsm or touch shared
 * memory. */
typedef int (*adsmLoanCallback)(void* user, int access);
ADSM_API adsmError_t adsmLend(const void* ptr, adsmLoanCallback change, void* user);

/* Tells which processes share this machine's GPUs; this one is processIds[rank]. With ADSM_DEVICES=auto each
 * then takes those nearest to its processors. It has no effect once the devices have started. */
ADSM_API adsmError_t adsmShareDevices(int rank, int ranks, const int* processIds);

#define ADSM_MAX_DEVICES 16

typedef struct {
  char name[128];
  size_t memoryBytes;
  int ordinal;       /* the driver's; two logical devices on one card share it */
  int architecture;  /* 90 for sm_90 */
  char pciBusId[16]; /* "0000:3b:00.0" */
  uint32_t peers;    /* bit i: it can reach device i's memory */
} adsmDeviceInfo;
ADSM_API adsmError_t adsmGetDeviceCount(int* count);
ADSM_API adsmError_t adsmGetDeviceInfo(adsmDeviceInfo* info, int device);

/* Hints. A wrong one may cost time, and never changes a result.
 *
 * Launches of this thread, or in this stream, keep to the devices whose bits are set, unless their data needs
 * more. A stream's hint comes before its thread's, and 0 takes a hint back. */
ADSM_API adsmError_t adsmThreadSetDevices(uint32_t devices);
ADSM_API adsmError_t adsmStreamSetDevices(adsmStream_t stream, uint32_t devices);

typedef enum {
  adsmLayoutAutomatic = 0,
  adsmLayoutReplicated = 1, /* a split launch that only reads it gives each device all of it */
  adsmLayoutBlock = 2,      /* one equal piece on each device */
  adsmLayoutBlockCyclic = 3 /* blocks of `blockBytes`, dealt to the devices in turn */
} adsmLayout_t;
/* For the whole allocation that holds `ptr`. Split launches reach a distributed array where it lies, if the
 * devices have peer access. */
ADSM_API adsmError_t adsmSetLayout(const void* ptr, adsmLayout_t layout, size_t blockBytes);

/* The counters of ADSM_STATS, so far. Set `size` to sizeof(adsmStats) before the call. */
typedef struct {
  size_t size;
  uint64_t readFaults, writeFaults;
  uint64_t hostToDeviceBytes, deviceToHostBytes, deviceToDeviceBytes, remoteBytes;
  uint64_t launches, splitLaunches;
  uint64_t deviceCount;
  struct {
    uint64_t threadBlocks, peakBytes;
  } devices[ADSM_MAX_DEVICES];
  uint64_t hostToDeviceCopies, deviceToHostCopies, deviceToDeviceCopies;
  uint64_t isModelled;  /* 1: the times are a model's, and not the wall clock's */
  uint64_t nanoseconds; /* since the runtime started */
  /* What the program's threads, summed, spent in page faults, waiting for devices, and in adsm's calls. */
  uint64_t faultNanoseconds, waitNanoseconds, launchNanoseconds, otherCallNanoseconds;
} adsmStats;
ADSM_API adsmError_t adsmGetStats(adsmStats* stats);

/* Names a part of the run, in all threads. ADSM_STATS and `adsm compare` then leave out what lies in no
 * phase, such as set-up. Beginning a phase ends the one before, and phases of one name add up. If ADSM_STATS
 * or ADSM_TRACE is set, both calls first wait for queued work; if not, they do nothing. */
ADSM_API adsmError_t adsmPhaseBegin(const char* name);
ADSM_API adsmError_t adsmPhaseEnd(void);

/* Where memory is. For the allocation that holds `ptr` (for one of up to 16 KiB from adsmMalloc, the slab
 * that it shares), each place's amount is the bytes that it holds a valid copy of. With NULL it is the whole
 * process: a device's amount is then the memory mapped there, and the host's has no peak. Set `size` to
 * sizeof(adsmMemoryUse) before the call. */
typedef struct {
  uint64_t bytes, peakBytes;
} adsmMemoryAmount;
typedef struct {
  size_t size;
  void* base;
  adsmMemoryAmount allocated, host, devices[ADSM_MAX_DEVICES];
} adsmMemoryUse;
ADSM_API adsmError_t adsmGetMemoryUse(adsmMemoryUse* use, const void* ptr);

/* Sets a setting, such as "ADSM_PROTOCOL", over the environment's value. Only before any other call. */
ADSM_API adsmError_t adsmConfigure(const char* name, const char* value);

#ifdef __cplusplus
}
#endif

#endif
