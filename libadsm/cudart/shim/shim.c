#include <adsm/adsm.h>

/* A reference to libadsm, without which the linker would drop it as unneeded. */
__attribute__((used, retain)) static adsmError_t (*const keepLibadsm)(void) = adsmSync;
