/* A protocol with the fault that $FAULT names. */
#include <adsm/protocol.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Plug-ins of this version are already built, so a change here needs a new one. */
_Static_assert(ADSM_PROTOCOL_VERSION == 1 && offsetof(adsmProtocol, version) == 0 &&
                   sizeof(adsmProtocol) == 80 && offsetof(adsmProtocol, onFault) == 40 &&
                   sizeof(adsmMechanism) == 72 && offsetof(adsmMechanism, skip) == 64 &&
                   sizeof(adsmFault) == 48 && sizeof(adsmLaunchPart) == 40 && sizeof(adsmLaunchInfo) == 32,
               "the layout of version 1");

static adsmMechanism* runtime;

static int has(const char* fault) {
  const char* chosen = getenv("FAULT");
  return chosen != NULL && strcmp(chosen, fault) == 0;
}

static void* create(adsmMechanism* mechanism) {
  runtime = mechanism;
  return NULL;
}

static adsmRange onFault(void* state, const adsmFault* fault) {
  if (has("crash") && fault->isWrite) *(volatile int*)state = 1;
  while (has("hang")) sleep(1);
  if (has("exit")) _exit(0);
  return has("wild") ? (adsmRange){fault->address % 2 * fault->address, UINT64_MAX} : fault->block;
}

static void beforeLaunch(void* state, const adsmLaunchInfo* launch) {
  (void)state;
  if (has("skip")) runtime->skip(runtime, launch->parts[0].written);
  if (has("skip-last") && launch->partCount > 2) runtime->skip(runtime, launch->parts[2].touched);
  if (!has("wild")) return;
  runtime->invalidateDevices(runtime, (adsmRange){0, UINT64_MAX});
  runtime->open(runtime, (adsmRange){0, UINT64_MAX});
  runtime->send(runtime, (adsmRange){UINT64_MAX, 0});
  runtime->invalidateHost(runtime, (adsmRange){1, UINT64_MAX});
}

const adsmProtocol* adsmGetProtocol(void) {
  static adsmProtocol protocol = {.create = create, .onFault = onFault, .beforeLaunch = beforeLaunch};
  protocol.version = has("version") ? 99 : ADSM_PROTOCOL_VERSION;
  return has("null") ? NULL : &protocol;
}
