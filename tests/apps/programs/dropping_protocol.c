/* A faulty protocol. Once in its life, it keeps bytes that the CPU has written from a kernel that needs them.
 */
#include <adsm/protocol.h>

static adsmMechanism* runtime;
static uint64_t written;
static int hasDropped;

static void* create(adsmMechanism* mechanism) {
  runtime = mechanism;
  return NULL;
}

static adsmRange onFault(void* state, const adsmFault* fault) {
  (void)state;
  if (fault->isWrite) written = fault->address;
  return fault->block;
}

static int holds(adsmRanges ranges, uint64_t address) {
  for (size_t index = 0; index < ranges.count; ++index) {
    if (ranges.ranges[index].begin <= address && address < ranges.ranges[index].end) return 1;
  }
  return 0;
}

static void beforeLaunch(void* state, const adsmLaunchInfo* launch) {
  (void)state;
  for (size_t index = 0; index < launch->partCount && !hasDropped; ++index) {
    const adsmLaunchPart* part = &launch->parts[index];
    hasDropped = holds(part->touched, written) && !holds(launch->overwritten, written);
    if (hasDropped) runtime->skip(runtime, part->touched);
  }
  written = 0;
}

const adsmProtocol* adsmGetProtocol(void) {
  static const adsmProtocol protocol = {.version = ADSM_PROTOCOL_VERSION,
                                        .name = "dropping",
                                        .create = create,
                                        .onFault = onFault,
                                        .beforeLaunch = beforeLaunch};
  return &protocol;
}
