/* The one way from the library that the loader opens into libadsm. */
#pragma once

#include <adsm/adsm.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As clGetExtensionFunctionAddress. `inDriver` is an address in that library, beside which its files lie. */
ADSM_API void* adsmInternalOpenclFunction(const void* inDriver, const char* name);

#ifdef __cplusplus
}
#endif
