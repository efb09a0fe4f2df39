/* The interface between adsm and a coherence protocol.
 *
 * The mechanism is the runtime's: it protects pages, copies, waits, and always brings a kernel's footprint to
 * its device and a faulting page to the host. A protocol decides what else moves, and when. With one
 * exception, `skip`, nothing that it does can change a program's results.
 *
 * The runtime makes one call into a protocol at a time. A protocol must not touch shared memory or call
 * adsm.h. */
#ifndef ADSM_PROTOCOL_H
#define ADSM_PROTOCOL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ADSM_PROTOCOL_VERSION 1

/* Addresses from `begin` up to, and not including, `end`. An object is the range of one shared allocation;
 * small adsmMalloc allocations share one. */
typedef struct {
  uint64_t begin, end;
} adsmRange;

typedef struct {
  const adsmRange* ranges; /* ascending and apart */
  size_t count;
} adsmRanges;

/* What a protocol may ask for. None of these calls waits, and memory that was never written never moves. */
typedef struct adsmMechanism adsmMechanism;
struct adsmMechanism {
  uint64_t pageSize;
  uint64_t blockSize;   /* ADSM_BLOCK_SIZE, in whole pages */
  uint64_t rollingSize; /* ADSM_ROLLING_SIZE; 0 for auto */

  /* Uploads what only the host holds: to the device that last used it, or spread evenly. The host keeps its
   * copy. */
  void (*send)(adsmMechanism* mechanism, adsmRange range);
  /* Downloads what the host lacks. The devices keep their copies. */
  void (*fetch)(adsmMechanism* mechanism, adsmRange range);
  /* Sends, then drops the host's copy. */
  void (*invalidateHost)(adsmMechanism* mechanism, adsmRange range);
  /* Fetches, then drops the devices' copies. */
  void (*invalidateDevices)(adsmMechanism* mechanism, adsmRange range);
  /* Lets the host read and write without a fault, as if it had written. Does nothing if that would need a
   * wait. */
  void (*open)(adsmMechanism* mechanism, adsmRange range);
  /* Only in beforeLaunch: these bytes need not reach the kernel. If it reads them, or does not write all of
   * them, results are wrong. */
  void (*skip)(adsmMechanism* mechanism, adsmRanges ranges);
};

typedef struct {
  adsmRange object;
  adsmRange block; /* the page block of the object that holds the address */
  uint64_t address;
  int isWrite;
} adsmFault;

typedef struct {
  int device;
  adsmRanges touched; /* what it may read or write */
  adsmRanges written; /* what it may write */
} adsmLaunchPart;

typedef struct {
  const adsmLaunchPart* parts; /* one for each device that the launch runs on */
  size_t partCount;
  adsmRanges overwritten; /* certainly written, and never read */
} adsmLaunchInfo;

/* Any function may be NULL. `state` is what `create` returned; it lives until the process ends. */
typedef struct {
  uint32_t version; /* ADSM_PROTOCOL_VERSION */
  const char* name;

  void* (*create)(adsmMechanism* mechanism);
  void (*onAllocate)(void* state, adsmRange object);
  void (*onFree)(void* state, adsmRange object);
  /* Returns the range to fetch and open; after a write fault all of it counts as written. The runtime cuts it
   * to the object, and adds the faulting page. NULL: the block. */
  adsmRange (*onFault)(void* state, const adsmFault* fault);
  void (*afterFault)(void* state); /* the faulting thread has gone on, so requests do not delay it */
  void (*beforeLaunch)(void* state, const adsmLaunchInfo* launch);
  void (*afterLaunch)(void* state, const adsmLaunchInfo* launch); /* it is queued, and may not have run yet */
  void (*afterSync)(void* state);
} adsmProtocol;

/* What a plug-in exports. */
__attribute__((visibility("default"))) const adsmProtocol* adsmGetProtocol(void);

#ifdef __cplusplus
}
#endif

#endif
