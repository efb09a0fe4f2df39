/* What the virtual GPUs' library exports beside the CUDA driver API. For adsm's loader and its tests; it is
 * not installed. */
#ifndef ADSM_VIRTUAL_H
#define ADSM_VIRTUAL_H

#include <stdint.h>

typedef struct {
  uint32_t devices;     /* 1 to 16 */
  uint32_t peerAccess;  /* 0: cuDeviceCanAccessPeer says no */
  uint64_t memoryBytes; /* of each device */
  uint32_t checking;    /* 1: checking mode */
  uint64_t seed;        /* of checking mode's order of work */
} adsmVirtualMachine;

/* "adsmVirtualConfigure": called before cuInit. */
typedef void (*adsmVirtualConfigureFunction)(const adsmVirtualMachine* machine);

/* What the host does between driver calls, and the amount that goes with it. */
typedef enum {
  adsmVirtualCalled,    /* calls of the runtime */
  adsmVirtualFaulted,   /* page faults, from the signal to the return */
  adsmVirtualProtected, /* the pages, of any size, of one change of protection */
  adsmVirtualStaged,    /* bytes that the CPU copies */
  adsmVirtualWoken      /* the waking of a lane's thread */
} adsmVirtualCost;

/* The calling thread's modelled clock, in nanoseconds. Safe in a signal handler. */
typedef struct {
  uint64_t (*now)(void);
  /* Whether the thread's processor time counts from here on. Returns whether it did. */
  int (*setProgramRuns)(int runs);
  int (*setFree)(int isFree); /* whether nothing that it does is charged; likewise */
  void (*charge)(adsmVirtualCost what, uint64_t amount);
  /* Sets the clock, which then ignores all other threads until `resume`. */
  void (*beginLane)(uint64_t time);
  void (*resume)(uint64_t time); /* moves the clock forward to `time`, if it is behind */
} adsmVirtualClock;

/* "adsmVirtualModel": called before cuInit, with a built-in profile's name or the path of a file. NULL if
 * that cannot be used, and adsmVirtualLastFailure says why. */
typedef const adsmVirtualClock* (*adsmVirtualModelFunction)(const char* profile);

/* "adsmVirtualSkipWork": from this call on, with a model, work takes its modelled time but is not done. Only
 * small copies are made, and a kernel runs only its sample of thread blocks. So that nobody takes the outcome
 * for a result, a copy to the host fails, and this cannot be undone. */
typedef void (*adsmVirtualSkipWorkFunction)(void);

/* "adsmVirtualRemoteBytes": bytes that kernels have read or written in another device's memory. */
typedef uint64_t (*adsmVirtualRemoteBytesFunction)(void);

/* "adsmVirtualLastFailure": what the most recent failure of a call or a kernel was, in words; never NULL. The
 * text stays valid until this thread asks again. */
typedef const char* (*adsmVirtualLastFailureFunction)(void);

/* "adsmVirtualRecord": in checking mode, has every access of a kernel to global memory reported, one call at
 * a time, from the moment of this call. NULL ends that. */
typedef struct {
  uint64_t address;
  uint32_t size;
  uint32_t reads, writes;
  uint32_t threadBlock[3];
} adsmVirtualAccess;
typedef void (*adsmVirtualRecorder)(const adsmVirtualAccess* access, void* user);
typedef void (*adsmVirtualRecordFunction)(adsmVirtualRecorder recorder, void* user);

/* "adsmVirtualMeter": has the driver calls of all threads added up in `meter`, until it is called with NULL.
 */
typedef struct {
  uint64_t calls, nanoseconds;
  uint64_t inside, mostInside; /* threads in a call: now, and at any one time */
  uint64_t sleepNanoseconds;   /* set by the caller: makes each call so much slower */
} adsmVirtualCalls;
typedef void (*adsmVirtualMeterFunction)(adsmVirtualCalls* meter);

/* "adsmVirtualInject": from the moment of this call, each call of the driver API first asks the injector, by
 * its name ("cuMemCreate") and on its thread. A result other than 0 is returned, with nothing done. NULL ends
 * that. */
typedef int (*adsmVirtualInjector)(const char* call);
typedef void (*adsmVirtualInjectFunction)(adsmVirtualInjector injector);

#endif
