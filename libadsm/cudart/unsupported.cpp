// The rest of NVIDIA's libcudart.so.13. Were one missing, a call to it could reach NVIDIA's library unseen.
#include "libadsm/cudart/status.hpp"

// These ignore their arguments, so one signature serves all, under a name that the headers have not declared.
#define ADSM_UNSUPPORTED(name)                                       \
  extern "C" ADSM_API cudaError_t unsupported_##name() asm(#name);   \
  cudaError_t unsupported_##name() {                                 \
    return adsm::cudart::query([] { adsm::cudart::refuse(#name); }); \
  }
#include "libadsm/cudart/unsupported.def"
