/* A libcuda.so.1 that gets as far as its settings say. */
#include <stddef.h>
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

static int setting(const char* name) {
  const char* value = getenv(name);
  return value != NULL ? atoi(value) : 0;
}

#ifdef MOCK_UNLOADABLE
extern int missingSymbol;
EXPORT int* dependency = &missingSymbol;
#endif

EXPORT int cuInit(unsigned flags) {
  (void)flags;
  return setting("MOCK_INIT_RESULT");
}

EXPORT int cuDriverGetVersion(int* version) {
  *version = setting("MOCK_VERSION");
  return 0;
}

EXPORT int cuGetProcAddress_v2(const char* name, void** function, int version, unsigned long flags,
                               void* status) {
  (void)name, (void)version, (void)flags, (void)status;
  *function = NULL;
  return 0;
}
